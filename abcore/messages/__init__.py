"""What abcore tells a user about their input, as data: a code, its facts, and the option that
mends it.

The code that finds a fault names it and gives the facts; `sentences/` has the words. A sentence
never spells an option. It says `{@start}`, and each surface words that its own way: `--start` on
the command line, “Start” in a page.
"""

from abcore.messages.errors import InputError, question, refusal, suggestion
from abcore.messages.message import Message, Sentence, say
from abcore.messages.notes import Note, note

__all__ = [
    "InputError",
    "Message",
    "Note",
    "Sentence",
    "note",
    "question",
    "refusal",
    "say",
    "suggestion",
]

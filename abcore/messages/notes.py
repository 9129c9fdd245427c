"""Remarks that travel with a result."""

from dataclasses import dataclass, field
from typing import Literal

from abcore.messages.errors import InputError
from abcore.messages.message import Message, Sentence, say

Level = Literal["info", "warning", "alert"]


@dataclass(frozen=True)
class Note:
    """A remark on a result.

    Attributes:
        code: Stable, and meant for programs.
        message: The sentence, with options written as flags.
        level: Warnings and alerts stand beside the verdict; info is in the details.
    """

    code: str
    message: str
    level: Level
    said: Message = field(compare=False, repr=False)
    asks: InputError | None = field(default=None, compare=False, repr=False)

    @staticmethod
    def of(said: Message, level: Level) -> "Note":
        return Note(said.code, said.worded(), level, said)

    @property
    def is_warning(self) -> bool:
        """Whether it stands beside the verdict, as alerts do too."""
        return self.level != "info"


def note(
    key: str | Sentence,
    /,
    *,
    level: Level = "warning",
    option: str | None = None,
    **facts: object,
) -> Note:
    """The note with this key and these facts."""
    return Note.of(say(key, option=option, **facts), level)

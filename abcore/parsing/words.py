"""The words in a name. Names are matched by whole words, so that "center" is not "enter"."""

import re
from collections.abc import Collection
from functools import cache

_ENDINGS = "e s es d ed ing led ure ures ment ments lment ation ations lation lations".split()
_JOINED = """total net gross daily avg mean sum num is has first page screen event user order
purchase visit start end create created usd eur gbp date time stamp count rate amount
code""".split()
"""These are often written onto another word, as in "totalrevenue" and "pageview"."""


def key(name: str) -> str:
    """A name in one spelling: "User ID" and "userId" are both user_id."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)
    return "_".join(re.findall(r"[^\W_]+", spaced.lower()))


def words_in(name: str) -> list[str]:
    """List the words in a name, without digits. A nested field counts by its last part."""
    own = re.split(r"(?<=[^\W\d])\.(?=\D)", name)[-1] if _is_nested(name) else name
    return re.findall(r"[^\W\d_]+", key(own))


def _is_nested(name: str) -> bool:
    """Whether a name is a nested field's path, and not one in R's style, such as "refund.rate"."""
    return bool(re.search(r"(properties|params|tags|attributes|context|data|payload)\.", name))


def mentions(name: str, stems: Collection[str]) -> bool:
    """Whether one of the name's words is one of these, in any of its forms."""
    return any(is_form_of(word, stems) for word in words_in(name))


def is_form_of(word: str, stems: Collection[str]) -> bool:
    return bool(_forms(tuple(stems)).fullmatch(word))


@cache
def _forms(stems: tuple[str, ...]) -> re.Pattern[str]:
    joined = f"({'|'.join(_JOINED)})?"
    return re.compile(f"{joined}({'|'.join(stems)})({'|'.join(_ENDINGS)})?{joined}")


def says_control(label: str) -> bool:
    words = set(key(label).split("_"))
    is_negated = bool({"not", "non"} & words)
    return bool({"control", "placebo", "ctrl", "holdout"} & words) and not is_negated

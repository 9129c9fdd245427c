"""Bytes to text, for data files, plans and specs alike."""

# The encodings that exports come in, by preference. Left to choose among all that it knows, the
# library takes short files for rare code pages, and its best guess is not always UTF-8 where
# UTF-8 fits.
_PREFERENCE = {
    "utf_32": 0,
    "utf_16": 0,
    "utf_8": 1,
    "cp1252": 2,
    "latin_1": 3,
    "utf_16_le": 4,
    "utf_16_be": 4,
}
_MOST_MESS = 2.0
"""Tables of ids and figures look far messier than the prose that the library's default suits."""


def encoding_of(content: bytes) -> str | None:
    """The encoding in which these bytes are text, if there is one."""
    from charset_normalizer import from_bytes

    matches = from_bytes(
        content, cp_isolation=list(_PREFERENCE), threshold=_MOST_MESS, preemptive_behaviour=False
    )
    fitting = [name for match in matches for name in match.could_be_from_charset]
    return min(fitting, key=_PREFERENCE.__getitem__, default=None)

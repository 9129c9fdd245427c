"""Bytes to text, for data files, plans and specs alike."""

# The encodings that exports come in. Left to choose among all that it knows, the library takes
# short tables for rare code pages.
_OF_EXPORTS = [
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *("cp1252", "cp1251", "cp932", "gb18030"),
]


def encoding_of(content: bytes) -> str | None:
    """The encoding in which these bytes are text, if there is one."""
    import chardet

    found = chardet.detect(
        content, max_bytes=len(content) + 1, include_encodings=_OF_EXPORTS, compat_names=False
    )
    return found["encoding"]

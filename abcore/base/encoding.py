"""Bytes to text, for data files, plans and specs alike."""

# The encodings that exports come in. Left to choose among all that it knows, the library takes
# short tables for rare code pages.
_OF_EXPORTS = [
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *("cp1252", "cp1251", "cp932", "gb18030"),
]
_CELL_ENDS = bytes.maketrans(b',;\t\r"', b"\n" * 5)


def encoding_of(content: bytes) -> str | None:
    """The encoding in which these bytes are text, if there is one."""
    import chardet

    sample = _telling_cells(content)
    found = chardet.detect(
        sample, max_bytes=len(sample) + 1, include_encodings=_OF_EXPORTS, compat_names=False
    )
    return found["encoding"]


def _telling_cells(content: bytes) -> bytes:
    """The library judges prose, and among a log's digits it overlooks the few words that tell.

    Wide encodings, which have zero bytes, cannot be cut into cells.
    """
    if b"\0" in content:
        return content
    cells = [] if content.isascii() else content.translate(_CELL_ENDS).split(b"\n")
    return b" ".join(cell for cell in dict.fromkeys(cells) if not cell.isascii())

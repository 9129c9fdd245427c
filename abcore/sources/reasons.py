"""Why a row is left out. Sources find the first few; later stages find the rest."""

from enum import IntEnum


class Reason(IntEnum):
    """Why a row is left out, in the order of the account.

    The names, in lower case, are public codes.
    """

    USED = 0
    TITLE = 1
    BLANK = 2
    REPEATED_HEADER = 3
    FOOTER = 4
    WRONG_FIELDS = 5
    BAD_QUOTE = 6
    BAD_JSON = 7
    NO_USER = 8
    BAD_TIME = 9
    BAD_VALUE = 10
    FILTERED = 11
    EXCLUDED_ARM = 12
    BEFORE_START = 13
    AFTER_END = 14
    DUPLICATE = 15
    TINY_ARM = 16
    MULTIPLE_ARMS = 17
    NO_ARM = 18
    BEFORE_EXPOSURE = 19
    BLANK_CELL = 20
    SUPERSEDED = 21
    MIXED_CLUSTER = 22
    HELD_BACK = 23
    STRAY_TIME = 24
    ROUNDED_ID = 25
    FALLING_COUNT = 26
    UNSHARED_TIME = 27

    @property
    def code(self) -> str:
        return self.name.lower()


NOT_DATA = (Reason.TITLE, Reason.BLANK, Reason.REPEATED_HEADER, Reason.FOOTER)
UNWANTED = (Reason.FILTERED, Reason.HELD_BACK)
UNREADABLE = (
    Reason.WRONG_FIELDS,
    Reason.BAD_QUOTE,
    Reason.BAD_JSON,
    Reason.NO_USER,
    Reason.BAD_TIME,
    Reason.BAD_VALUE,
)

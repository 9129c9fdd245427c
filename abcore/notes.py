"""Remarks that travel with a result."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Note:
    """`code` is stable and meant for programs. Warnings and alerts stand beside the verdict; info is in the details."""

    code: str
    message: str
    level: Literal["info", "warning", "alert"] = "warning"

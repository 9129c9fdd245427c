"""A message in the form that each chat service's webhook takes, with users' text kept as text.

Each service is known by the shape of its webhook's path, since some are run under any host name.
"""

import re
import textwrap
from collections.abc import Callable
from typing import NamedTuple

Body = dict[str, object]
_OPEN = "Open in abcore"
_INERT = str.maketrans({"<": "<\u200b", "`": "'", "@": "@\u200b"})
"""A space of no width keeps <users/all> and @channel from calling anyone."""
_INERT_IN_SLACK = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "`": "'", "@": "@\u200b"})
_WITHOUT_PREVIEWS = 1 << 2


def _as_code(text: str, link: str) -> str:
    """No service reads Markdown inside code."""
    return f"```\n{text}\n```\n{link}".rstrip()


def _slack(text: str, link: str) -> Body:
    said = _as_code(text.translate(_INERT_IN_SLACK), link and f"<{link}|{_OPEN}>")
    return {"text": said, "unfurl_links": False, "unfurl_media": False}


def _google_chat(text: str, link: str) -> Body:
    """It refuses keys that it does not know.

    See https://developers.google.com/chat/format-messages.
    """
    return {"text": _as_code(text.translate(_INERT), link and f"<{link}|{_OPEN}>")}


def _mattermost(text: str, link: str) -> Body:
    """See https://developers.mattermost.com/integrate/webhooks/incoming."""
    return {"text": _as_code(text.translate(_INERT), link and f"[{_OPEN}]({link})")}


def _discord(text: str, link: str) -> Body:
    said = _as_code(text.translate(_INERT), link and f"[{_OPEN}]({link})")
    return {"content": said, "allowed_mentions": {"parse": []}, "flags": _WITHOUT_PREVIEWS}


def _teams(text: str, link: str) -> Body:
    """A workflow takes only an Adaptive Card, in which a TextRun reads no Markdown."""
    lines = filter(None, text.replace("{{", "{\u200b{").splitlines())  # Braces would format a date.
    card = {
        "type": "AdaptiveCard",
        "version": "1.4",
        "body": [
            {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": line}]}
            for line in lines
        ],
        "actions": [{"type": "Action.OpenUrl", "title": _OPEN, "url": link}] if link else [],
    }
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
    return {"type": "message", "attachments": [attachment]}


class _Service(NamedTuple):
    path: str
    body: Callable[[str, str], Body]
    longest: int
    """A message holds so many characters."""


_SERVICES = (
    _Service(r"/v1/spaces/[^/]+/messages", _google_chat, 4000),
    _Service(r".*/workflows/[^/]+/triggers/.*", _teams, 4000),
    _Service(r"/api(/v\d+)?/webhooks/\d+/[^/]+", _discord, 2000),
    _Service(r".*/hooks/[a-z0-9]{26}", _mattermost, 4000),
    _Service(r".*", _slack, 4000),
)
_FOR_MARKUP = 40


def bodies(path: str, text: str, link: str) -> list[Body]:
    """Give the posts that say a text, which are several if it is long. The last has the link."""
    service = next(each for each in _SERVICES if re.fullmatch(each.path, path.rstrip("/")))
    link = link if len(link) < service.longest / 2 else ""
    added = sum(map(text.count, "<@"))
    room = service.longest - _FOR_MARKUP - len(link)
    *earlier, last = _pieces(text, max(room - added, room // 2))
    return [*(service.body(each, "") for each in earlier), service.body(last, link)]


def _pieces(text: str, longest: int) -> list[str]:
    """Cut a text between its lines, and within one only if that is too long by itself."""
    pieces = [""]
    for whole in text.splitlines():
        for line in textwrap.wrap(whole, longest) or [""]:
            if len(pieces[-1]) + len(line) > longest:
                pieces.append("")
            pieces[-1] += f"{line}\n"
    return [each.strip("\n") for each in pieces if each.strip()]

"""WhatsApp's "Export chat" text, from iOS or Android."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from memorist.domain.checks import digest
from memorist.domain.errors import InvalidInputError
from memorist.domain.sources import PARTICIPANT
from memorist.domain.times import CONVERSATION_GAP
from memorist.importers.base import ImportFile, Item, Options, Skipped
from memorist.importers.chats import common
from memorist.importers.chats.whatsapp_lines import entries, point, words
from memorist.importers.spelled_times import read_times

_HEAD_CHARS = 16_384
_MOST_LINES_ABOVE = 5
_LOG_LEVEL = re.compile(r"\b(?:TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|CRITICAL|FATAL)\b")
_CHAT_NAME = re.compile(
    r"(?:WhatsApp[ -]Chat (?:with|mit|-)|WhatsApp (?:con|com|avec)) "
    r"([^/\\]+?)(?: ?\(\d+\))?(?:\.txt|(?:\.zip)?[/\\]_chat\.txt)$"
)
_GAP = timedelta(microseconds=CONVERSATION_GAP)


class _Said(NamedTuple):
    at: datetime | None
    speaker: str
    text: str

    @property
    def key(self) -> str:
        """Without zone or speaker, so that another zone or a renamed contact is an edit."""
        text = unicodedata.normalize("NFC", self.text).split()
        return digest(self.at and self.at.replace(tzinfo=None), text, size=8)


def matches(file: ImportFile) -> bool:
    if file.suffix != ".txt":
        return False
    try:
        lines = [line for line in file.text[:_HEAD_CHARS].split("\n") if line.strip()]
    except InvalidInputError:
        # The reader of documents knows more encodings, and says why if it fails too.
        return False
    found = entries(lines)
    if not found or found[0].line > _MOST_LINES_ABOVE + 1:
        return False
    if "whatsapp" in file.name.lower() or file.name.lower() == "_chat.txt":
        return True
    # Logs and diaries also start their lines with a time.
    speakers = [entry.speaker for entry in found if entry.speaker]
    return 2 * len(speakers) >= len(found) and not any(map(_LOG_LEVEL.search, speakers))


def read(file: ImportFile, options: Options) -> Iterator[Item]:
    lines = file.text.split("\n")
    found = entries(lines)
    spoken = [(entry, entry.speaker) for entry in found if entry.speaker]
    stamps = [entry.stamp for entry in found]
    times = read_times(stamps, options.zone, options.date_order, in_sequence=True)
    at = dict(zip(stamps, times, strict=True))
    written = (_Said(at[entry.stamp], speaker, words(entry)) for entry, speaker in spoken)
    said = [each for each in written if each.text]
    name = _CHAT_NAME.search(file.label)
    seen: Counter[tuple[str, str]] = Counter()
    for each, session_id in zip(said, _sessions(said, options), strict=True):
        seen[session_id, each.key] += 1
        yield common.message(
            "whatsapp",
            session_id,
            f"{each.key}-{seen[session_id, each.key]}",
            **each._asdict(),
            **point(each.text),
            role="user" if common.is_me(each.speaker, options) else PARTICIPANT,
            metadata={"chat": name[1]} if name else {},
        )
    if undated := [entry for entry, _ in spoken if at[entry.stamp] is None]:
        more = f" and {len(undated) - 1} more" if undated[1:] else ""
        yield common.unreadable_time(f"line {undated[0].line}{more}", undated[0].stamp)
    if any(map(str.strip, lines[: found[0].line - 1])):
        yield Skipped("its start", "text above the first message")
    left_out = Counter({"system lines, omitted media or deleted messages": len(found) - len(said)})
    yield from common.summary(left_out)
    yield from common.unmatched_me({speaker for _, speaker in spoken}, options)


def _sessions(said: Sequence[_Said], options: Options) -> Iterator[str]:
    """Each message's session: a run with no long silence, named by the messages at its start.

    The export has no id for the chat, and a long chat's export drops its oldest messages, so
    neither the file's name nor its first line can name the whole.
    """
    session_id = _first_session(said, options) if said else ""
    for before, each in zip([None, *said], said, strict=False):
        if before and before.at and each.at and each.at - before.at > _GAP:
            session_id = f"whatsapp-{digest(before.key, each.key, size=8)}"
        yield session_id


def _first_session(said: Sequence[_Said], options: Options) -> str:
    """One greeting may open many chats, so the first reply is part of the name."""
    first = said[0]
    unanswered = f"whatsapp-{digest(first.key, first.speaker, size=8)}"
    reply = next((each for each in said if each.speaker != first.speaker), None)
    if reply is None or options.known(f"{unanswered}-{first.key}-1"):
        return unanswered
    return f"whatsapp-{digest(first.key, reply.key, reply.speaker, size=8)}"

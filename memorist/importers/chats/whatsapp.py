"""WhatsApp's "Export chat" text, from iOS or Android."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple

from memorist.domain.errors import InvalidInputError
from memorist.domain.results import ALREADY_STORED
from memorist.domain.sources import PARTICIPANT
from memorist.importers.base import WHY_UNDATED, ImportFile, Item, Options, Skipped
from memorist.importers.chats import common
from memorist.importers.chats.whatsapp_ids import Said, message_key, name_messages
from memorist.importers.chats.whatsapp_lines import ChatLine, entries, point, words
from memorist.importers.chats.whatsapp_times import chat_times, plain_stamp
from memorist.importers.spelled_times import read_times

_HEAD_CHARS = 16_384
_MOST_LINES_ABOVE = 5
_LOG_LEVEL = re.compile(r"\b(?:TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|CRITICAL|FATAL)\b")
_CHAT_NAME = re.compile(
    r"(?:WhatsApp[ -]Chat (?:with|mit|-)|WhatsApp (?:con|com|avec)) "
    r"([^/\\]+?)(?: ?\(\d+\))?(?:\.txt|(?:\.zip)?[/\\]_chat\.txt)$"
)
# A line of some chat: a clock near its start, and then a name.
_TIMED_LINE = re.compile(r".{0,40}\d[:.]\d\d.{1,80}[:：] ")
# Late delivery and travel set a chat's clock back by less.
_LONG_BEFORE = timedelta(days=2)
_LONGEST_PASTE = 50


class _Message(NamedTuple):
    """`pasted` are the lines inside it that look like the start of a message."""

    entry: ChatLine
    at: datetime | None
    pasted: list[ChatLine]


def matches(file: ImportFile) -> bool:
    if file.suffix != ".txt":
        return False
    try:
        lines = [line for line in file.text[:_HEAD_CHARS].split("\n") if line.strip()]
    except InvalidInputError:
        # The reader of documents says why.
        return False
    found = entries("\n".join(lines))
    is_named_so = "whatsapp" in file.name.lower() or file.name.lower() == "_chat.txt"
    if not found or found[0].line > _MOST_LINES_ABOVE + 1:
        return is_named_so and 2 * sum(map(bool, map(_TIMED_LINE.match, lines))) > len(lines)
    # Logs and diaries also start their lines with a time.
    speakers = [entry.speaker for entry in found if entry.speaker]
    is_talk = 2 * len(speakers) >= len(found) and not any(map(_LOG_LEVEL.search, speakers))
    return is_named_so or is_talk


def read(file: ImportFile, options: Options) -> Iterator[Item]:
    found = entries(file.raw_text)
    if not found:
        raise InvalidInputError(
            f"It is a chat whose times cannot be read: {file.text.strip()[:40]!r} starts in a form "
            "that is not known. Set the phone's language to English, and export the chat again."
        )
    messages = _messages(found, options)
    spoken = [(m, each) for m, each in zip(messages, _said(messages, options), strict=True) if each]
    name = _CHAT_NAME.search(file.label)
    names = name_messages([each for _, each in spoken], name[1] if name else "", options)
    for (message, each), (session_id, own_id) in zip(spoken, names, strict=True):
        record = common.message(
            "whatsapp",
            session_id,
            own_id,
            at=each.at,
            speaker=each.speaker,
            text=each.text,
            **point(each.text),
            **({} if each.at else {WHY_UNDATED: common.UNREADABLE}),
            role="user" if common.is_me(each.speaker, options) else PARTICIPANT,
            metadata={"chat": name[1]} if name else {},
        )
        # Its pasted lines may be stored apart, or have been forgotten, and must not come again.
        is_kept = message.pasted and options.known(record["id"])
        yield Skipped(record["id"], ALREADY_STORED) if is_kept else record
    if undated := [message.entry for message, each in spoken if each.at is None]:
        more = f" and {len(undated) - 1} more" if undated[1:] else ""
        yield common.unreadable_time(f"line {undated[0].line}{more}", undated[0].stamp)
    if any(map(str.strip, file.text.split("\n", found[0].line)[: found[0].line - 1])):
        yield Skipped("its start", "text above the first message")
    reason = "system lines, omitted media or deleted messages"
    yield from common.summary(Counter({reason: len(messages) - len(spoken)}))
    yield from common.unmatched_me({m.entry.speaker for m in messages if m.entry.speaker}, options)


def _messages(found: Sequence[ChatLine], options: Options) -> list[_Message]:
    """Date the entries, and put those that were pasted into the message that holds them."""
    sure = [entry for entry in found if not entry.is_inside]
    following = iter([*sure[1:], None])
    messages: list[_Message] = []
    groups: list[list[ChatLine]] = []
    for entry in found:
        if not entry.is_inside:
            before, after = entry, next(following)
        if entry.is_inside and not _is_in_sequence(before, entry, after, options):
            groups[-1].append(entry)
        else:
            groups.append([entry])
    times = chat_times([group[0].stamp for group in groups], options)
    index = 0
    while index < len(groups):
        entry, *pasted = groups[index]
        end = _end_of_paste(times, index)
        end = end if end > index + 1 and entry.speaker and words(entry) else index + 1
        pasted += (each for group in groups[index + 1 : end] for each in group)
        messages.append(_Message(entry, times[index], pasted))
        index = end
    return messages


def _is_in_sequence(
    before: ChatLine, entry: ChatLine, after: ChatLine | None, options: Options
) -> bool:
    """Whether its time lies between its neighbours', as in a file with mixed line endings."""
    stamps = [plain_stamp(each.stamp) for each in (before, entry, after) if each]
    readings = (read_times(stamps, options.zone, order) for order in ("dmy", "mdy"))
    fits = (all(times) and times == sorted(filter(None, times)) for times in readings)
    return any(fits) if after else all(fits)


def _end_of_paste(times: Sequence[datetime | None], index: int) -> int:
    """Where the chat goes on, if time leaps back after `index` and then returns."""
    at = times[index]
    for end in range(index + 1, min(index + _LONGEST_PASTE, len(times))):
        if at is None or (other := times[end]) is None:
            break
        if other >= at:
            return end
        if at - other < _LONG_BEFORE:
            break
    return index + 1


def _said(messages: Sequence[_Message], options: Options) -> Iterator[Said | None]:
    """Yield what each message says, or None if nobody wrote anything in it."""
    stamps = [each.stamp for message in messages for each in (message.entry, *message.pasted)]
    as_written = {message.entry.stamp: message.at for message in messages}
    # The chat may be stored with every line as a message, and its dates as they are written.
    if len(stamps) > len(messages) or plain_stamp(stamps[0]) != " ".join(stamps[0].split()):
        with suppress(InvalidInputError):
            times = read_times(stamps, options.zone, options.date_order, in_sequence=True)
            as_written = dict(zip(stamps, times, strict=True))
    for entry, at, pasted in messages:
        own = text = words(entry) if entry.speaker else ""
        if pasted and entry.speaker:
            lines = [line for each in pasted for line in (each.whole, *each.lines[1:])]
            text = words(entry._replace(lines=entry.lines + lines))
        keys = [message_key(time, own) for time in dict.fromkeys((at, as_written[entry.stamp]))]
        inner = [message_key(as_written.get(each.stamp), words(each)) for each in pasted]
        yield Said(at, entry.speaker, text, keys, inner) if entry.speaker and text else None

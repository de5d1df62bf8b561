"""Email: one message in a file, or many in an mbox."""

import csv
import re
from collections.abc import Generator, Iterator
from contextlib import suppress
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import IO

from memorist.domain.checks import digest, encodable
from memorist.domain.errors import InvalidInputError, MemoristError
from memorist.domain.results import ALREADY_STORED
from memorist.importers.base import ImportFile, Item, Later, Options, Problem, Record, Skipped
from memorist.importers.documents.sections import section_records
from memorist.importers.mail.mail_contents import (
    Contents,
    checksum,
    contents_of,
    read_attachment,
    unpacked,
)
from memorist.importers.mail.mail_threads import Threads
from memorist.importers.mail.mailboxes import messages, opening
from memorist.importers.mail.mime import Part, read_message
from memorist.importers.spelled_times import is_blank, read_times

EMAIL = "email"
_MAILBOXES = {".mbox", ".mbx"}
_HEADERS = re.compile(rb"(?:From [^\n]*\n)?(?:[!-9;-~]+:[^\n]*\n(?:[ \t][^\n]*\n)*)+")
_SENDER = re.compile(rb"^from:.*@", re.IGNORECASE | re.MULTILINE)
_OF_MAIL_ALONE = re.compile(
    rb"\AFrom |^(?:message-id|received|return-path|mime-version|x-gm-thrid):", re.I | re.MULTILINE
)
_USUAL_HEADERS = ("From", "To", "Subject", "Date", "Message-ID", "Content-Type")
_MESSAGE_ID = re.compile(r"<([^<>]+)>")
_ESCAPED_FROM = re.compile(r"^>+(?=From )", re.MULTILINE)
_STANDARD_DATE = re.compile(
    r"(?:\w+, ?)?\d\d? [A-Za-z]{3} \d+ [\d:]+ (?:[+-]\d{4}|[A-Z]{1,2}T)(?!\S)"
)
_COMMENT = re.compile(r"\([^()]*\)")
_UNWANTED_LABELS = {"spam", "trash", "bin"}
_STATE_LABELS = {"opened", "unread", "archived"}
_MOST_PEOPLE, _LONGEST_NAME, _LONGEST_TITLE = 100, 200, 1000


def matches(file: ImportFile) -> bool:
    if file.suffix in {".eml", *_MAILBOXES}:
        return True
    headers = _HEADERS.match(opening(file.head))
    return bool(headers and _SENDER.search(headers[0]) and _OF_MAIL_ALONE.search(headers[0]))


def read(file: ImportFile, options: Options) -> Iterator[Item]:
    if __name__ not in options.shared:
        options.shared[__name__] = Threads()
    reader = _Reader(file.name, options, options.shared[__name__])
    is_mbox = file.suffix in _MAILBOXES or opening(file.head).startswith(b"From ")
    with file.open() as stream:
        for number, message in enumerate(messages(stream, file.head, is_mbox), 1):
            yield from reader.items(message, f"message {number}" if is_mbox else "")
    if reader.unwanted:
        count = f"{reader.unwanted:,} message{'s' if reader.unwanted > 1 else ''}"
        yield Skipped(count, "labelled as spam or trash, and left out")


class _Reader:
    def __init__(self, origin: str, options: Options, threads: Threads) -> None:
        self._origin, self._options, self._threads = origin, options, threads
        self._has_asked_for_later = False
        self.unwanted = 0

    def items(self, file: IO[bytes], where: str, depth: int = 0) -> Iterator[Item]:
        """A fault in this message is reported, and stops no other."""
        try:
            for item in self._items(read_message(file), depth):
                if isinstance(item, Problem | Skipped) and item.reason != ALREADY_STORED:
                    item = item._replace(where=": ".join(filter(None, (where, item.where))))
                yield item
        except InvalidInputError as error:
            yield Problem(where, str(error))
        except (MemoristError, OSError):
            raise
        except Exception as error:  # Parsers raise all kinds of error on damaged input.
            yield Problem(where, f"It seems damaged ({str(error)[:200]}). Export it again.")

    def _items(self, message: Part, depth: int) -> Iterator[Item]:
        if not any(name in message.headers for name in _USUAL_HEADERS):
            raise InvalidInputError("It has no email headers. Export it again as .eml or mbox.")
        labels = _labels(message)
        if _UNWANTED_LABELS.intersection(label.lower() for label in labels):
            self.unwanted += 1
            return
        contents = contents_of(message, depth)
        record = _record(message, contents, self._options) | {"origin": self._origin}
        record["tags"] = [label for label in labels if label.lower() not in _STATE_LABELS]
        for number, part in enumerate(contents.messages, 1):
            with unpacked(part) as inner:
                yield from self.items(inner, f"attached message {number}", depth + 1)
        if self._threads.has(record["id"]) or self._options.known(record["id"]):
            if not self._threads.has(record["id"]):
                self._threads.note(record)
            yield Skipped(record["id"], ALREADY_STORED)
            return
        yield from contents.left_out
        if record["at"] is None and not is_blank(date := message.header("Date")):
            yield Skipped("Date", f"{date[:80]!r} cannot be read, so the time is unknown")
        # The mail comes last: once it is stored, so are its attachments.
        attached = yield from self._attachments(contents, record)
        if not self._threads.hold(record, _references(message), attached):
            yield record | {"text": f"{record['text']}\n\n{attached}".strip()}
        elif not self._has_asked_for_later:
            self._has_asked_for_later = True
            yield Later(self._threads.release)

    def _attachments(self, contents: Contents, mail: Record) -> Generator[Item, None, str]:
        """Yields long attachments as documents. Returns the names, and the text of short ones."""
        names = mail["metadata"].get("attachments")
        texts = [f"Attachments: {', '.join(names)}"] if names else []
        for index, part in enumerate(contents.attachments):
            name = part.filename or "attachment"
            try:
                document, left_out = read_attachment(part, self._options.zone)
            except InvalidInputError as error:
                yield Skipped(name, f"the attachment's text is left out. {error}")
                continue
            yield from (item._replace(where=f"{name}: {item.where}") for item in left_out)
            if document is None:
                continue
            document = document._replace(title=name, at=mail["at"], people=mail["people"])
            sections = section_records(document, self._origin)
            if len(sections) == 1:
                texts.append(f"{name}:\n{sections[0]['text']}")
                continue
            shared = {"session_id": mail["session_id"], "metadata": {"email": mail["id"]}}
            for number, section in enumerate(sections, 1):
                yield section | shared | {"id": f"{mail['id']}-{index + 1}-{number}"}
        return "\n\n".join(texts)


def _record(message: Part, contents: Contents, options: Options) -> Record:
    """Its id is from what every copy of it shares, so not from the mailbox or its headers."""
    senders = message.addresses("From")[:1] or message.addresses("Sender")[:1]
    recipients = message.addresses("To", "Cc", "Bcc")
    subject, body = encodable(message.header("Subject")), encodable(contents.body)
    message_id = next(iter(_ids(message, "Message-ID")), None)
    at = _time(message.header("Date"), options)
    id = "mail-" + digest(
        message_id,
        [sender.address for sender in senders],
        # Mail with no id may be one text sent to several people in turn.
        None if message_id else sorted(each.address for each in recipients),
        at and at.replace(tzinfo=None),
        subject,
        " ".join(_ESCAPED_FROM.sub("", body).split()),
        [checksum(part) for part in contents.attachments + contents.messages],
    )
    names = [(each.name or each.address)[:_LONGEST_NAME] for each in senders + recipients]
    metadata = {
        "message_id": message_id,
        "from": senders[0].address if senders else None,
        "to": [each.address for each in recipients[:_MOST_PEOPLE] if each.address],
        "attachments": _attachment_names(contents),
    }
    return {
        "id": id,
        "kind": EMAIL,
        "at": at,
        "title": subject[:_LONGEST_TITLE],
        "text": body,
        "speaker": names[0][: options.settings.max_id_chars] if senders else None,
        "people": list(dict.fromkeys(names))[:_MOST_PEOPLE],
        "session_id": "thread-" + digest([*_references(message), message_id or id][0]),
        "metadata": {key: value for key, value in metadata.items() if value},
    }


def _attachment_names(contents: Contents) -> list[str]:
    names = [part.filename for part in contents.attachments if part.filename]
    return names + [part.filename or "a message" for part in contents.messages]


def _ids(message: Part, header: str) -> list[str]:
    value = message.header(header)
    return _MESSAGE_ID.findall(value) or ([value] if "@" in value and " " not in value else [])


def _references(message: Part) -> list[str]:
    """The thread's first message comes first."""
    return list(dict.fromkeys(_ids(message, "References") + _ids(message, "In-Reply-To")))


def _labels(message: Part) -> list[str]:
    labels = next(csv.reader([message.header("X-Gmail-Labels")], skipinitialspace=True), [])
    return [label.strip() for label in labels if label.strip()]


def _time(date: str, options: Options) -> datetime | None:
    """The standard parser misreads other spellings (it drops "PM"), so it gets only its own."""
    if standard := _STANDARD_DATE.match(date):
        with suppress(ValueError, OverflowError):
            at = parsedate_to_datetime(standard[0].replace(" -0000", " +0000"))
            if at.tzinfo and at.year in range(1970, 9999):
                return at
    return read_times([_COMMENT.sub("", date)], options.zone, options.date_order)[0]

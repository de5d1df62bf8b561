"""What an import's mail has said so far, and the replies that wait to be compared with it."""

import json
import re
import sqlite3
import weakref
from collections.abc import Iterator
from contextlib import closing

from memorist.importers.base import Record
from memorist.importers.mail.quotes import comparable, own_text, without_known_quotes

_SCHEMA = """
CREATE TABLE said (id PRIMARY KEY, message_id, thread, subject, time, words);
CREATE INDEX by_message ON said (message_id);
CREATE INDEX by_thread ON said (thread, time);
CREATE INDEX by_subject ON said (subject, time);
CREATE TABLE waiting (time, id, entry);
CREATE INDEX by_time ON waiting (time, id);
"""
_PREFIXES = re.compile(r"(?:\s*(?:\w{1,4}(?:\[\d+\])? ?[:：]|\[[^\]]*\]))*")
_MOST_COMPARED, _MOST_CHARS = 40, 2_000_000
# Mail that merely shares a subject may be another booking from the same template.
_SHARE_BY_SUBJECT = 0.95


class Threads:
    """Kept in a nameless temporary database, so a mailbox of any size takes little memory."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.executescript(_SCHEMA)
        weakref.finalize(self, self._database.close)

    def has(self, id: str) -> bool:
        return bool(self._database.execute("SELECT 1 FROM said WHERE id = ?", [id]).fetchone())

    def note(self, record: Record, text: str | None = None) -> None:
        """That `text`, or all of the record's, is stored or will be."""
        message_id = record["metadata"].get("message_id")
        words = comparable(record["text"] if text is None else text)
        row = (record["id"], message_id, record["session_id"], *_subject_and_time(record), words)
        self._database.execute("REPLACE INTO said VALUES (?, ?, ?, ?, ?, ?)", row)

    def hold(self, record: Record, references: list[str], attached: str) -> bool:
        """False if it quotes nothing, and need not wait. `attached` will follow its text."""
        own = own_text(record["text"])
        self.note(record, own)
        if own is not None:
            entry = json.dumps([record, references, attached], default=str)
            row = (_subject_and_time(record)[1], record["id"], entry)
            self._database.execute("INSERT INTO waiting VALUES (?, ?, ?)", row)
        return own is not None

    def release(self) -> Iterator[Record]:
        """Oldest first, so the first mail to quote a missing message is the one that keeps it."""
        while row := self._database.execute(
            "SELECT rowid, entry FROM waiting ORDER BY time, id LIMIT 1"
        ).fetchone():
            self._database.execute("DELETE FROM waiting WHERE rowid = ?", row[:1])
            record, references, attached = json.loads(row[1])
            text = self._unquoted(record, references)
            words = comparable(record["text"])
            self._database.execute("UPDATE said SET words = ? WHERE id = ?", [words, record["id"]])
            yield record | {"text": f"{text}\n\n{attached}".strip()}

    def _unquoted(self, record: Record, references: list[str]) -> str:
        id, text = record["id"], record["text"]
        parents = (self._said("message_id", each, id) for each in references[::-1][:_MOST_COMPARED])
        thread = _within_size(*parents, self._said("thread", record["session_id"], id))
        if (unquoted := without_known_quotes(text, thread)) != text:
            return unquoted
        alike = _within_size(self._said("subject", _subject(record), id))
        return without_known_quotes(text, alike, _SHARE_BY_SUBJECT)

    def _said(self, column: str, value: str, id: str) -> Iterator[str]:
        """The other mail with that value: the nearest before it, then the nearest after."""
        for comparison, order in (("<=", "DESC"), (">", "ASC")):
            query = (
                f"SELECT words FROM said WHERE {column} = ?1 AND id != ?2 AND time {comparison} "
                f"(SELECT time FROM said WHERE id = ?2) ORDER BY time {order} LIMIT ?3"
            )
            with closing(self._database.execute(query, [value, id, _MOST_COMPARED])) as rows:
                yield from (words for (words,) in rows)


def _within_size(*groups: Iterator[str]) -> list[str]:
    texts: dict[str, None] = {}
    size = 0
    for text in (text for group in groups for text in group):
        size += 0 if text in texts else len(text)
        texts[text] = None
        if size > _MOST_CHARS:
            break
    return list(texts)


def _subject(record: Record) -> str:
    return comparable(_PREFIXES.sub("", record["title"], count=1))


def _subject_and_time(record: Record) -> tuple[str, float]:
    return _subject(record), record["at"].timestamp() if record["at"] else 0.0

"""A real store, filled directly, for testing recall apart from the workflows that write."""

from datetime import UTC, datetime, timedelta
from itertools import count

from memorist.domain.checks import Owner
from memorist.domain.notes import Link, LinkRecord, Note, NoteRecord
from memorist.domain.results import Hit
from memorist.domain.settings import Settings
from memorist.domain.sources import Source
from memorist.retrieval.index import note_passages, source_passages
from memorist.services import Services
from memorist.workflows.recall.graph import build_recall

START = datetime(2024, 1, 1, 12, tzinfo=UTC)


def day(number):
    return START + timedelta(days=number)


class Shelf:
    def __init__(self, folder, embedder=None, **settings):
        self.services = Services(Settings(path=folder, **settings), embedder=embedder)
        self.graph = build_recall(lambda: self.services)
        self.user = "ana"
        self._numbers = count(1)

    def source(self, text, **fields):
        defaults = {"id": f"s{next(self._numbers)}", "at": START, "recorded_at": START}
        return Source(text=text, **defaults | fields)

    def say(self, *texts, **fields):
        """Store the texts as the user's turns, and return their ids."""
        return self.add([self.source(text, **{"role": "user"} | fields) for text in texts])

    def add(self, sources):
        passages = [p for one in sources for p in source_passages(one, self.services.languages)]
        self._write(passages, lambda ledger: ledger.add_sources(sources))
        return [source.id for source in sources]

    def record(self, text, source_ids, at=START, replaced=(), **fields):
        times = dict.fromkeys(("at", "stated_at", "effective_at", "recorded_at"), at)
        defaults = {"id": f"note_{next(self._numbers)}", **times}
        note = Note(text=text, source_ids=source_ids, **defaults | fields)
        return NoteRecord(note=note, replaced_sources=list(replaced))

    def note(self, *arguments, **fields):
        return self.add_notes([self.record(*arguments, **fields)])[0]

    def add_notes(self, records):
        passages = [p for r in records for p in note_passages(r.note, self.services.languages)]
        self._write(passages, lambda ledger: ledger.add_notes(records))
        return [record.note.id for record in records]

    def supersede(self, old, new, at):
        self.link(new, old, at, relation="supersedes")

    def link(self, start, end, at=START, relation="complementary", **fields):
        times = {"effective_at": at, "recorded_at": at}
        link = Link(from_id=start, to_id=end, relation=relation, reason="related", **times | fields)
        with self.services.store.write(Owner(self.user)) as ledger:
            ledger.add_links([LinkRecord(link=link)])
            ledger.advance("notes_revision")

    def recall(self, query, **arguments):
        state = self.graph.invoke({"query": query, "user_id": self.user, **arguments})
        return [Hit(**hit) for hit in state["hits"]]

    def ids(self, query, **arguments):
        return [hit.id for hit in self.recall(query, **arguments)]

    def close(self):
        self.services.close()

    def _write(self, passages, add_rows):
        vectors = self.services.passage_vectors(passages)
        with self.services.store.write(Owner(self.user)) as ledger:
            add_rows(ledger)
            ledger.add_passages(passages, vectors)


def small_talk(shelf, **fields):
    """120 turns on nothing in particular, six a day, so that every signal counts in full."""
    things = ["report", "garden", "bicycle", "kitchen", "invoice", "novel", "podcast", "roof"]
    things += ["budget", "camera"]
    remarks = [
        "The {} took longer than anyone expected, and there is still plenty left to sort out.",
        "That sounds tiring. Would a short checklist for the {} help?",
        "Maybe. A colleague had some thoughts on the {} as well.",
        "It often pays to compare notes before changing the {}.",
        "Fine, the {} can wait.",
        "Good luck with the {}!",
    ]
    sources = [
        shelf.source(
            remark.format(thing),
            role=("user", "assistant")[turn % 2],
            **{"session_id": f"day{number}", "at": day(number)} | fields,
        )
        for number, thing in enumerate(things * 2)
        for turn, remark in enumerate(remarks)
    ]
    return shelf.add(sources)

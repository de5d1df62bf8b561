"""Ways to look for what should have been forgotten."""

import numpy as np

from memorist.stores.indexes.keywords import term_key
from memorist.stores.ledger import tables
from tests.support.reading import stored_bytes, texts

MARKER = "zorblax"
SECRET = f"My parrot is called {MARKER.title()}."
ANA = {"user_id": "ana"}
DAYS = (None, "2024-01-01", "2024-01-02", "2024-01-03", "2024-06-01")


def current(memory, **arguments):
    return sorted(texts(memory.notes(**ANA, **arguments)))


def said(memory):
    return texts(memory.sources(**ANA))


def note_with(memory, words):
    return next(note for note in memory.notes(**ANA) if words in note.text)


def every_read(memory):
    """All that the public reads give, at several times, as one lower-case text."""
    found = list(memory.pending(**ANA))
    for as_of in DAYS:
        when = {**ANA, "as_of": as_of}
        found += memory.sources(**when) + memory.recall(f"parrot {MARKER}", k=50, **when)
        found.append(memory.context(f"parrot {MARKER}", **when))
        for note in memory.notes(**when):
            found += memory.history(note.id, **when) + memory.links(note.id, **when)
    return " ".join(item.model_dump_json() for item in found).lower()


def traces(memory):
    """The marker, its term hash, and the start of the vector of each passage with that term."""
    services = memory._services
    term = np.int64(term_key(MARKER)).tobytes()
    with services.rows("ana", None) as ledger:
        rows = ledger.rows(tables.passages, "terms vector")
    vectors = {row.vector[:32] for row in rows if term in row.terms}
    vectors -= {row.vector[:32] for row in rows if term not in row.terms}
    assert vectors
    return [MARKER.title().encode(), term, *vectors]


def left_in(folder, needles):
    content = stored_bytes(folder)
    return [needle for needle in [*needles, MARKER.encode()] if needle in content]

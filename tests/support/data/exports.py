"""A memory with a little of everything, and ways to compare and alter its export."""

import io
import json
import re

from tests.support.paths import CASES
from tests.support.scripted import Fault, fact, facts, verdicts

FIXTURE = CASES / "export-1.jsonl"
BEES = "I keep bees behind the old quince tree."
ODD = "我养蜜蜂 🐝\u2028next\x85 \x1b[2J\r\nend"
OWNERS = [("ana", None), ("ana", "work"), ("ben", None)]
TIMES = [None, "2024-01-01", "2024-01-05", "2024-02-01", "2024-03-01", "2024-04-01"]


def _tag_porto(request):
    number = re.search(r"^(\d+)\. .*Porto", request.input, re.MULTILINE)[1]
    return {"notes": [{"note": int(number), "tags": ["beekeeping"]}]}


def fill(memory, server):
    """A replaced fact, a corrected one, a link, a revision, failed work and odd text."""

    def say(text, at, *found, **more):
        server.queue("extractor", lambda r: facts(*(fact(t, max(r.lines), **f) for t, f in found)))
        message = {"role": "user", "content": text, **more}
        memory.remember([message], user_id="ana", session_id=f"s-{at}", at=f"{at}T09:00+01:00")

    city = {"subject": "user", "attribute": "city"}
    say("I live in Porto.", "2024-01-05", ("The user lives in Porto.", city), id="porto")
    link = {"new": 1, "other": 2, "relation": "complementary", "reason": "where the hives are"}
    server.queue("linker", {"links": [link]})
    server.queue("evolver", _tag_porto)
    kept = ("The user keeps bees behind the old quince tree.", {})
    say(BEES, "2024-02-01", kept, id="bees", metadata={"stars": 5, "none": None})
    server.queue("router", verdicts("replace", "", "user: city", "user: city"))
    say("I live in Oslo.", "2024-03-01", ("The user lives in Oslo.", city), id="oslo")
    work = {"user_id": "ana", "namespace": "work"}
    for at in ("2024-03-10", "2024-02-10"):
        memory.add_facts("Ana drinks green tea.", at=at, **work)
    memory.correct(memory.notes(**work)[0].id, "Ana drinks black tea.", at="2024-03-15", **work)
    server.queue("extractor", Fault(400), Fault(400))
    memory.remember(ODD, user_id="ben", at="2024-04-01")


def reads(memory, *, ranked=True):
    """The result of every read, at several times."""
    seen = {"users": memory.users()}
    for user_id, namespace in OWNERS:
        who = {"user_id": user_id, "namespace": namespace}
        seen[user_id, namespace] = memory.pending(**who)
        for as_of in TIMES:
            scope = who | {"as_of": as_of}
            notes = memory.notes(**scope)
            traced = [
                (memory.history(note.id, **scope), memory.links(note.id, **scope)) for note in notes
            ]
            hits = memory.recall("where do I live and keep bees", **scope) if ranked else []
            found = [(hit.id, hit.text, hit.superseded, round(hit.score, 3)) for hit in hits]
            seen[user_id, namespace, as_of] = (memory.sources(**scope), notes, traced, found)
    return seen


def exported(memory, **who):
    stream = io.StringIO()
    memory.export(stream, **who)
    return stream.getvalue()


def rows_of(text):
    return [json.loads(line) for line in text.splitlines()]


def file_of(rows):
    """With the end row's count put right."""
    rows = [row | {"rows": len(rows) - 2} if row["type"] == "end" else row for row in rows]
    return io.StringIO("".join(json.dumps(row) + "\n" for row in rows))


def line_of(rows, kind):
    return next(number for number, row in enumerate(rows, 1) if row["type"] == kind)

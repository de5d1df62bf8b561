"""Random histories, with a model that sometimes fails or lies, against the six invariants.

Every statement holds a word of its own, so any text shows which inputs it stems from.
"""

import itertools
import os
import shutil
import string
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from memorist import Memory
from tests.support.moods import INVENTED, MARKER, MOODS, SLOTS
from tests.support.reading import stored_bytes, user
from tests.support.scripted import MODEL, ScriptedServer

pytestmark = pytest.mark.slow

USERS = ("a-b", "a_b")
START = datetime(2024, 1, 1, tzinfo=UTC)

users = st.sampled_from([USERS[0], *USERS])
slots = st.sampled_from(list(SLOTS))
moods = st.sampled_from(["honest", "honest", *MOODS])
picks = st.integers(0, 50)


@dataclass
class Said:
    marker: str
    text: str
    user: str
    at: datetime
    id: str = ""
    session: str | None = None
    gone: bool = False


class Histories(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.cleanup = ExitStack()
        self.folder = Path(tempfile.mkdtemp())
        self.cleanup.callback(shutil.rmtree, self.folder)
        self.server = self.cleanup.enter_context(ScriptedServer())
        self.memory = self.open()
        self.clock, self.said = START, []
        self.words = map("".join, itertools.product(string.ascii_lowercase, repeat=2))
        # What `notes()` gave at earlier times, for as long as nothing has changed the past.
        self.snapshots = {name: [] for name in USERS}

    def open(self):
        options = {"index_batch": 4, "exact_search_limit": 0, "background": False}
        return Memory(self.folder, model=MODEL, base_url=self.server.url, settings=options)

    def teardown(self):
        with self.cleanup:
            self.memory.close()

    def tick(self):
        self.clock += timedelta(days=9)
        return self.clock

    def say(self, name, slot, at, **fields):
        marker = f"Qu{next(self.words) * 2}x"
        self.said.append(Said(marker, f"I {slot} {marker}.", name, at, **fields))
        return self.said[-1]

    def live(self, name=None):
        return [said for said in self.said if not said.gone and name in (None, said.user)]

    def messages(self):
        return [said for said in self.live() if said.session]

    def a_note(self, name, pick):
        notes = [note for note in self.memory.notes(user_id=name) if note.kind == "fact"]
        return notes[pick % len(notes)] if notes else None

    @initialize(name=users, first=slots, second=slots)
    def begin(self, name, first, second):
        self.remember(name, [first, second], "honest", late=False)
        self.remember(name, [first], "honest", late=False)

    @rule(name=users, about=st.lists(slots, min_size=1, max_size=3), mood=moods, late=st.booleans())
    def remember(self, name, about, mood, late):
        self.server.always("*", MOODS[mood])
        at = self.tick() - timedelta(days=22 if late and mood == "honest" else 0)
        if at < self.clock:
            self.snapshots[name].clear()
        session = f"s{len(self.said)}"
        turns = [self.say(name, slot, at, session=session) for slot in about]
        messages = [user(said.text) for said in turns]
        receipt = self.memory.remember(messages, user_id=name, session_id=session, at=at)
        for said, entry in zip(turns, receipt.stored, strict=True):
            said.id = entry.id

    @rule(name=users, slot=slots, mood=moods)
    def add_fact(self, name, slot, mood):
        self.server.always("*", MOODS[mood])
        said = self.say(name, slot, self.tick())
        said.id = self.memory.add_facts(said.text, user_id=name, at=said.at).stored[0].id

    @precondition(messages)
    @rule(pick=picks, slot=slots, mood=moods)
    def edit(self, pick, slot, mood):
        self.server.always("*", MOODS[mood])
        old = self.messages()[pick % len(self.messages())]
        old.gone = True
        new = self.say(old.user, slot, old.at, id=old.id, session=old.session)
        self.memory.remember(user(new.text, id=old.id), user_id=old.user, session_id=old.session)
        self.snapshots[old.user].clear()

    @rule(name=users, pick=picks, slot=slots)
    def correct(self, name, pick, slot):
        if note := self.a_note(name, pick):
            said = self.say(name, slot, self.tick())
            corrected = self.memory.correct(note.id, said.text, user_id=name, at=said.at)
            assert corrected.text == said.text
            [said.id] = corrected.source_ids

    @precondition(live)
    @rule(pick=picks, resend=st.booleans())
    def forget(self, pick, resend):
        said = self.live()[pick % len(self.live())]
        self.memory.forget([said.id], user_id=said.user)
        said.gone = True
        self.snapshots[said.user].clear()
        if resend and said.session:
            self.memory.remember(said.text, user_id=said.user, session_id=said.session)

    @rule(name=users, pick=picks)
    def forget_a_note(self, name, pick):
        if note := self.a_note(name, pick):
            versions = [v for v in self.memory.history(note.id, user_id=name) if v.id == note.id]
            self.memory.forget([note.id], user_id=name)
            for said in self.live(name):
                said.gone = any(said.marker in q.text for v in versions for q in v.quotes)
            self.snapshots[name].clear()

    @rule(name=users, pick=picks)
    def pin(self, name, pick):
        if note := self.a_note(name, pick):
            self.memory.pin(note.id, user_id=name)
            self.snapshots[name].clear()

    @rule(name=users)
    def consolidate(self, name):
        self.clock += timedelta(days=40)
        self.memory.consolidate(user_id=name, at=self.tick())

    @rule()
    def reopen(self):
        self.memory.close()
        self.assert_bytes_are_gone()
        self.memory = self.open()

    @rule()
    def flush(self):
        self.server.always("*", MOODS["honest"])
        self.memory.flush(parked=True)
        self.assert_bytes_are_gone()
        for name in USERS:
            assert self.memory.pending(user_id=name) == []

    @rule(name=users, pick=picks, mood=st.sampled_from(["honest", "lying"]))
    def read_the_past(self, name, pick, mood):
        """Invariant 4."""
        self.server.always("*", MOODS[mood])
        as_of = self.said[pick % len(self.said)].at
        shown = self.everything(name, as_of=as_of)
        answer = self.memory.answer("Where do I work?", user_id=name, as_of=as_of)
        shown += answer.model_dump_json() + "".join(
            request.text for request in self.server.requests
        )
        assert set(MARKER.findall(shown)) <= {s.marker for s in self.live(name) if s.at <= as_of}

    @invariant()
    def all_hold(self):
        for name in USERS:
            self.assert_nothing_is_lost(name)
            shown = self.everything(name)
            # Invariants 2, 5 and 6: nothing invented, nothing forgotten, nothing of another's.
            assert INVENTED not in shown
            assert set(MARKER.findall(shown)) == {said.marker for said in self.live(name)}
            self.assert_the_past_is_as_it_was(name)
        for request in self.server.requests:
            markers = set(MARKER.findall(request.input))
            assert any(markers <= {said.marker for said in self.live(name)} for name in USERS)
        self.server.requests.clear()

    def assert_nothing_is_lost(self, name):
        """Invariants 1 to 3: each statement is stored, and is in a grounded note or pending."""
        sources = {source.id: source.text for source in self.memory.sources(user_id=name)}
        pending = {item.id for item in self.memory.pending(user_id=name)}
        versions = self.versions(name)
        for note in versions:
            assert note.quotes
            assert all(quote.text in sources[quote.source_id] for quote in note.quotes)
        for said in self.live(name):
            assert sources[said.id] == said.text
            assert said.id in pending or any(said.marker in note.text for note in versions)
        for said in self.live(name)[-2:]:
            hits = self.memory.recall(said.marker, user_id=name, k=50)
            assert any(said.id in hit.source_ids for hit in hits)

    def assert_the_past_is_as_it_was(self, name):
        """At each snapshot, this store was one that had been fed only up to then."""
        for as_of, notes in self.snapshots[name]:
            assert self.memory.notes(user_id=name, as_of=as_of) == notes
        if not self.memory.pending(user_id=name):
            self.snapshots[name].append((self.tick(), self.memory.notes(user_id=name)))

    def assert_bytes_are_gone(self):
        on_disk = stored_bytes(self.folder)
        assert [s.marker for s in self.said if s.gone and s.marker.encode() in on_disk] == []

    def versions(self, name, **when):
        found = {}
        for note in self.memory.notes(user_id=name, **when):
            history = self.memory.history(note.id, user_id=name, **when)
            found |= {(version.id, version.version): version for version in history}
        return list(found.values())

    def everything(self, name, **when):
        read = {"user_id": name, **when}
        versions = self.versions(name, **when)
        links = [link for id in {v.id for v in versions} for link in self.memory.links(id, **read)]
        context = self.memory.context("Where do I work and live?", **read)
        profile = self.memory.profile(**read)
        assert context.text == "\n".join(filter(None, [context.profile, context.evidence]))
        assert context.profile == profile.text
        found = [*self.memory.sources(**read), *versions, *links, context, profile]
        return "".join(item.model_dump_json() for item in found)


TestHistories = Histories.TestCase
TestHistories.settings = settings(
    max_examples=int(os.environ.get("HISTORIES", "12")),
    stateful_step_count=14,
    derandomize=True,
    phases=[Phase.generate],
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)

"""Carrying out the gate's decisions and the router's verdicts, so that neither loses anything."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from memorist.agents.agent import Dated
from memorist.agents.router import Pair, Pairs, Verdict
from memorist.agents.verifier import Doubt
from memorist.domain.notes import Note, NoteRecord, Provenance
from memorist.domain.results import ReceiptEntry
from memorist.guards.differences import details_differ, is_small_edit, only_adds, same_words
from memorist.text.terms import tokens
from memorist.writes.notes.corrections import find_overruling_note
from memorist.writes.notes.draft import DraftView, text_trail
from memorist.writes.notes.merge import absorb
from memorist.writes.notes.novelty import Step
from memorist.writes.notes.supersede import (
    apply_replacement,
    replace,
    replacement_doubt,
    successor,
    supersede,
)

NEW = "new"
UNSETTLED = "close to a stored note, with no verdict from a model; both are kept"
_LONGEST_PAIRED = 2_000
_LONGEST_JOINED = 400


def is_asked(step: Step) -> bool:
    """Whether the router is to be asked about this step."""
    if step.action != "ask" or step.other is None:
        return False
    return max(len(step.candidate.note.text), len(step.other.note.text)) <= _LONGEST_PAIRED


def pairs_of(steps: Sequence[Step]) -> Pairs:
    pairs = []
    for step in filter(is_asked, steps):
        if step.other:
            pair = Pair(stored=Dated.of(step.other.note), new=Dated.of(step.candidate.note))
            pair.stored_metadata, pair.new_metadata = step.metadata or ({}, {})
            pairs.append(pair)
    return Pairs(pairs=pairs)


def doubts_in(steps: Sequence[Step], verdicts: Sequence[Verdict]) -> dict[int, Doubt]:
    """The verifier's question about each verdict that needs one, by the number of its pair."""
    asked, doubts = [step for step in steps if is_asked(step)], {}
    for verdict in sorted(verdicts, key=lambda verdict: verdict.pair):
        step = asked[verdict.pair - 1]
        if step.metadata and not verdict.despite_metadata:
            continue
        if step.other and (doubt := _doubt(verdict, step.candidate.note, step.other.note)):
            doubts[verdict.pair] = doubt
    return doubts


def _doubt(verdict: Verdict, new: Note, old: Note) -> Doubt | None:
    if verdict.verdict == "replace":
        about = (verdict.new_about, verdict.stored_about)
        return replacement_doubt(new, old, about, verdict.text.strip())
    text = None if verdict.verdict == "separate" else _joined(verdict, new, old)
    if not text or new.kind == "topic":
        return None
    pair = {"stored": str(Dated.of(old)), "new": str(Dated.of(new))}
    if text != verdict.text.strip():
        # One word, such as "not", may be all that differs.
        return Doubt(kind="repeat", **pair) if is_small_edit(new.text, old.text) else None
    drops_a_word = not set(tokens(text)).issuperset(tokens(f"{old.text} {new.text}"))
    is_changed = drops_a_word or is_small_edit(new.text, old.text)
    return Doubt(kind="merge", text=text, **pair) if is_changed else None


def _joined(verdict: Verdict, new: Note, old: Note) -> str | None:
    """One text that keeps all that both say, or None if they must stay apart.

    A repeat in other words keeps both wordings, so that no verdict can drop a change.
    """
    both, given = f"{old.text} {new.text}", verdict.text.strip()
    if old.corrected:
        return None
    if new.text == old.text:
        return old.text
    is_merge = verdict.verdict == "merge" and given and not _drops_one(given, new, old)
    if is_merge and not details_differ(given, both):
        return given
    if details_differ(new.text, old.text) or len(both) > _LONGEST_JOINED:
        return None
    return both


def _drops_one(merged: str, new: Note, old: Note) -> bool:
    """Whether it is only one of the two. The later may stand alone if it only adds words.

    The earlier may not, since the word that the later leaves out could be "not".
    """
    earlier, later = sorted((old, new), key=lambda note: note.stated_at)
    if same_words(merged, later.text):
        return not only_adds(later.text, earlier.text)
    return same_words(merged, earlier.text)


class Routing:
    """Applies one window's steps to a draft, in the order they were said."""

    def __init__(self, draft_view: DraftView) -> None:
        self._draft_view = draft_view
        self._receipt = draft_view.draft.receipt
        # For each candidate so far, the note that now holds it.
        self._homes: dict[str, str] = {}
        self._author: Mapping[str, Any] = {}
        self._shown: list[NoteRecord] = []
        self._unconfirmed: set[int] = set()

    def apply(
        self,
        steps: Sequence[Step],
        verdicts: Sequence[Verdict],
        author: Mapping[str, Any],
        cleared: Collection[int] = (),
    ) -> None:
        """Draft each step. `cleared` are the positions, among `doubts_in`, that were confirmed."""
        asked = [step for step in steps if is_asked(step)]
        self._author = author
        self._shown = [r for step in asked for r in (step.candidate, step.other) if r]
        doubtful = enumerate(doubts_in(steps, verdicts))
        self._unconfirmed = {pair for place, pair in doubtful if place not in cleared}
        remaining = iter(sorted(verdicts, key=lambda verdict: verdict.pair))
        for step in steps:
            self._step(step, next(remaining, None) if is_asked(step) else None)

    def _step(self, step: Step, verdict: Verdict | None) -> None:
        new = step.candidate
        if self._draft_view.has(new.note.id) and new.note.kind == "item":
            old = self._draft_view.record(new.note.id)
            self._absorb(
                new, old, old.note.text if old.note.corrected else new.note.text, Provenance()
            )
        elif self._draft_view.has(new.note.id):
            self._merged(new, self._draft_view.record(new.note.id), "distilled before")
        elif correction := find_overruling_note(self._draft_view, new):
            self._add(new, "overruled by a correction")
            replace(self._draft_view, new, correction, Provenance())
        elif step.other is None:
            self._add(new, NEW)
        else:
            old = self._draft_view.record(self._homes.get(step.other.note.id, step.other.note.id))
            if step.action == "repeat":
                self._absorb(new, old, old.note.text, Provenance())
            elif step.metadata and not (verdict and verdict.despite_metadata):
                self._add(new, "kept apart: their metadata differs")
            elif verdict is None:
                self._add(new, UNSETTLED)
            elif verdict.verdict == "merge" and old.note.text != step.other.note.text:
                self._add(new, "kept apart: the other note has changed since the router saw it")
            else:
                self._follow(verdict, new, old)

    def _follow(self, verdict: Verdict, new: NoteRecord, old: NoteRecord) -> None:
        given = verdict.text.strip()
        if verdict.verdict == "separate":
            self._add(new, NEW)
        elif verdict.pair in self._unconfirmed:
            self._add(new, f"kept apart: the verifier did not confirm {verdict.verdict!r}")
        elif verdict.verdict == "replace":
            self._add(new, "a new value")
            apply_replacement(
                self._draft_view, new, old, given, self._shown, self._trail(), self._author
            )
        elif text := _joined(verdict, new.note, old.note):
            self._absorb(new, old, text, self._trail(), text == given != old.note.text)
        else:
            self._add(new, f"kept apart: the verdict {verdict.verdict!r} would lose something")

    def _absorb(
        self, new: NoteRecord, old: NoteRecord, text: str, shown: Provenance, written: bool = False
    ) -> None:
        later = successor(self._draft_view, old.note.id)
        said_anew = not set(new.note.source_ids) <= set(old.note.source_ids)
        if later and said_anew and later.note.stated_at <= new.note.stated_at:
            self._add(new, "an earlier value that holds again")
            supersede(self._draft_view, new, old, shown)
            return
        # A text that the router wrote may echo any pair in its call.
        seen = self._shown if written else []
        latest = max(record.note.effective_at for record in (new, *seen))
        absorb(self._draft_view, old, new, text, shown, latest, self._author if written else {})
        self._merged(new, old, "a repeat" if text == old.note.text else "merged with a new detail")

    def _add(self, new: NoteRecord, reason: str) -> None:
        self._draft_view.write(new)
        self._receipt.added.append(ReceiptEntry(id=new.note.id, reason=reason))

    def _merged(self, new: NoteRecord, home: NoteRecord, reason: str) -> None:
        self._homes[new.note.id] = home.note.id
        self._receipt.merged.append(ReceiptEntry(id=home.note.id, reason=reason))

    def _trail(self) -> Provenance:
        """Make the provenance of the router's call.

        Candidates are traced by their sources, since some never become notes.
        """
        stored = [r for r in self._shown if r.note.id in self._draft_view.view.cache.note_units]
        return sum((r.trail for r in self._shown if r not in stored), text_trail(stored))

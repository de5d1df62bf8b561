"""Carrying out the gate's decisions and the router's verdicts, so that neither loses anything."""

from collections.abc import Mapping, Sequence
from typing import Any

from memorist.agents.router import Pair, Pairs, Verdict
from memorist.domain.notes import Note, NoteRecord, Provenance
from memorist.domain.results import ReceiptEntry
from memorist.guards.differences import conflicts, differs_materially, keeps_details
from memorist.writes.notes.corrections import find_overruling_note
from memorist.writes.notes.draft import DraftView, text_trail
from memorist.writes.notes.merge import absorb
from memorist.writes.notes.novelty import Step
from memorist.writes.notes.supersede import may_supersede, replace, successor, supersede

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
    asked = [(step.other, step.candidate) for step in steps if is_asked(step)]
    return Pairs(pairs=[Pair(stored=old.note.text, new=new.note.text) for old, new in asked if old])


class Routing:
    """Applies one window's steps to a draft, in the order they were said."""

    def __init__(self, draft_view: DraftView, languages: Sequence[str]) -> None:
        self._draft_view, self._languages = draft_view, languages
        self._receipt = draft_view.draft.receipt
        # For each candidate so far, the note that now holds it.
        self._homes: dict[str, str] = {}
        self._author: Mapping[str, Any] = {}
        self._shown: list[NoteRecord] = []

    def apply(
        self, steps: Sequence[Step], verdicts: Sequence[Verdict], author: Mapping[str, Any]
    ) -> None:
        asked = [step for step in steps if is_asked(step)]
        self._author = author
        self._shown = [r for step in asked for r in (step.candidate, step.other) if r]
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
        elif correction := find_overruling_note(self._draft_view, new, self._languages):
            self._add(new, "overruled by a correction")
            replace(self._draft_view, new, correction, Provenance())
        elif step.other is None:
            self._add(new, NEW)
        else:
            old = self._draft_view.record(self._homes.get(step.other.note.id, step.other.note.id))
            if step.action == "repeat":
                self._absorb(new, old, old.note.text, Provenance())
            elif verdict is None:
                self._add(new, UNSETTLED)
            else:
                self._follow(verdict, new, old)

    def _follow(self, verdict: Verdict, new: NoteRecord, old: NoteRecord) -> None:
        judged = (verdict.new_about, verdict.stored_about)
        if verdict.verdict == "separate":
            self._add(new, NEW)
        elif verdict.verdict == "replace" and may_supersede(
            new.note, old.note, judged, self._languages
        ):
            self._add(new, "a new value")
            supersede(self._draft_view, new, old, self._trail())
        elif verdict.verdict != "replace" and (text := self._joined(verdict, new.note, old.note)):
            self._absorb(new, old, text, self._trail(), verdict.text.strip() == text)
        else:
            self._add(new, f"kept apart: the verdict {verdict.verdict!r} would lose something")

    def _joined(self, verdict: Verdict, new: Note, old: Note) -> str | None:
        """One text that says all that both do, if they agree."""
        if new.kind != "topic" and conflicts(new.text, old.text, self._languages):
            return None
        both = f"{old.text} {new.text}"
        options = [old.text, new.text] if verdict.verdict == "repeat" else [verdict.text, old.text]
        for text in [old.text] if old.corrected else map(str.strip, options):
            if keeps_details(text, [old.text, new.text], self._languages):
                return text
        fits = verdict.verdict == "repeat" and len(both) <= _LONGEST_JOINED
        # Texts that differ so are no repeat, and one may outdate the other.
        differs = new.kind != "topic" and differs_materially(new.text, old.text, self._languages)
        return both if fits and not differs and not old.corrected else None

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

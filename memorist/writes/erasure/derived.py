"""Which note versions rest on what is forgotten, and which merely saw it but repeat its words."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from memorist.domain.notes import FieldValue, LinkRecord, Note, NoteRecord, Provenance, Quote
from memorist.domain.sources import Source
from memorist.text.dates.annotate import with_dates
from memorist.text.distinctive import DistinctiveWords
from memorist.writes.notes.corrections import CORRECTED

Versions = Mapping[str, Sequence[NoteRecord]]
VersionKey = tuple[str, int]
"""A note's id, and the number of one of its versions."""
ReadSources = Callable[[Iterable[str]], Mapping[str, Source]]

SINGLE_FIELDS = ("text", "subject", "attribute", "context")
LIST_FIELDS = ("keywords", "entities", "tags", "situations")
"""With `SINGLE_FIELDS` and the profile's values, all that a model writes freely in a note."""


@dataclass
class Target:
    """What is forgotten or edited away."""

    sources: Mapping[str, Source] = field(default_factory=dict)
    """The sources that are erased, cut or edited, as they were."""
    rests: Mapping[str, Source] = field(default_factory=dict)
    """Those that are cut or edited, as they are now."""
    cuts: Mapping[str, Collection[str]] = field(default_factory=dict)
    """The passages that are taken out of each cut source."""
    note_ids: Collection[str] = ()
    """The notes that go with all their versions."""

    def spares(self, quote: Quote) -> bool:
        """Return whether the quoted passage stays."""
        id = quote.source_id
        return id not in self.sources or (id in self.cuts and quote.text in self.rests[id].content)


class Taint:
    """Judges every note version by what it has to do with a target.

    A version *rests* on the target if it quotes it, cites it or uses a note that does. It goes,
    and so do the note's later versions. One whose author merely saw the target stays, but for
    the values that *echo* it: that have a distinctive word of it which the version's own sources
    lack. `read_sources` gives the sources that stay.
    """

    def __init__(
        self,
        versions: Versions,
        target: Target,
        read_sources: ReadSources,
        languages: Sequence[str],
    ) -> None:
        self.versions, self.target, self._languages = versions, target, languages
        self._read_sources = read_sources
        self._source_texts: dict[str, str] = {}
        self.first = {id: 1 for id in target.note_ids if id in versions}
        """Each note's first version that goes."""
        self.exposed: dict[VersionKey, DistinctiveWords] = {}
        """The versions that stay and may have seen the target, with the words to look for."""
        self.echoes: dict[VersionKey, set[str]] = {}
        """The versions that echo it, with the values that do."""
        while True:
            self._find_resting()
            self._source_words, self.words = self._collect_words()
            self._find_echoes()
            # A taste quotes only titles, which say nothing of the user.
            tastes = [k for k in self.echoes if self.record(k).note.kind == "taste"]
            if not (doomed := list(filter(self.falls_back, tastes))):
                break
            self.first |= dict(sorted(doomed, reverse=True))

    def record(self, key: VersionKey) -> NoteRecord:
        return self.versions[key[0]][key[1] - 1]

    def exists(self, key: VersionKey) -> bool:
        return 0 < key[1] <= len(self.versions.get(key[0], ()))

    def goes(self, key: VersionKey) -> bool:
        return key[0] in self.first and key[1] >= self.first[key[0]]

    def clean(self, note_id: str) -> Sequence[NoteRecord]:
        """Return a note's versions that stay."""
        versions = self.versions.get(note_id, ())
        return versions[: self.first[note_id] - 1] if note_id in self.first else versions

    def tainted(self, note_id: str) -> Sequence[NoteRecord]:
        """Return a note's versions that have to go."""
        return self.versions[note_id][len(self.clean(note_id)) :]

    def falls_back(self, key: VersionKey) -> bool:
        """Return whether a version loses its text, and not just labels that were added later."""
        if key not in self.echoes:
            return False
        record = self.record(key)
        return record.note.text in self.echoes[key] or (key[0], record.text_version) in self.echoes

    def saw(self, trail: Provenance) -> DistinctiveWords | None:
        """Return the words to look for if an author may have seen the target, or else None."""
        if any(self.goes(key) or key in self.echoes for key in trail.notes):
            return self.words
        seen = any(id in self.target.sources for id in (*trail.sources, *trail.indirect))
        return self._source_words if seen else None

    def link_echoes(self, record: LinkRecord, ends: Iterable[NoteRecord]) -> bool:
        """Return whether a link's reason has a word of the target that its `ends` lack."""
        words, link = self.saw(record.trail), record.link
        if (
            not words
            or link.reason == plain_reason(link.relation)
            or not words.occur_in(link.reason)
        ):
            return False
        own = "\n".join(f"{end.note.text}\n{self._sources_of(end.note)}" for end in ends)
        return words.occur_in(link.reason, own=own)

    def _find_resting(self) -> None:
        spreading = True
        while spreading:
            spreading = False
            for id in self.versions:
                if record := next(filter(self._rests, self.clean(id)), None):
                    self.first[id], spreading = record.note.version, True

    def _rests(self, record: NoteRecord) -> bool:
        note = record.note
        if self._cites_target(note) or any(map(self._text_goes, record.uses)):
            return True
        if note.merged_into not in self.first:
            return False
        # A merge is undone when the note that took this one in no longer holds it.
        return not cited_by(self.clean(note.merged_into)[-1:]) >= set(note.source_ids)

    def _cites_target(self, note: Note) -> bool:
        unquoted = set(note.source_ids) - {quote.source_id for quote in note.quotes}
        spared = all(map(self.target.spares, note.quotes))
        return not spared or any(id in self.target.sources for id in unquoted)

    def _text_goes(self, key: VersionKey) -> bool:
        """Whether no version keeps its text. A correction is made again from its own source."""
        if not self.goes(key) or not self.exists(key):
            return False
        worded = key[0], self.record(key).text_version
        note = self.record(worded).note
        remade = note.change == CORRECTED and note.id not in self.target.note_ids
        return self._cites_target(note) if remade else self.goes(worded)

    def _collect_words(self) -> tuple[DistinctiveWords, DistinctiveWords]:
        """The words of the target's sources; and those with the words of the notes that go.

        A model's own wording, such as "enjoys", counts only against those who read it.
        """
        of_sources, every = DistinctiveWords(self._languages), DistinctiveWords(self._languages)
        for id, source in self.target.sources.items():
            rest = _said_in(self.target.rests[id]) if id in self.target.rests else ""
            of_sources.add(_said_in(source), less=rest)
            every.add(_said_in(source), less=rest)
        for record in (record for id in self.first for record in self.tainted(id)):
            is_named = record.note.id in self.target.note_ids
            less = "" if is_named else self._own_text(record)
            of_sources.add(record.note.text, less=less, figures_only=True)
            every.add(record.note.text, less=less)
        return of_sources, every

    def _find_echoes(self) -> None:
        self.exposed, self.echoes, spreading = {}, {}, True
        while spreading:
            spreading = False
            for id in self.versions:
                # Each version is made from the one before, so it saw what that saw.
                trail = Provenance()
                for record in self.clean(id):
                    key = id, record.note.version
                    trail = trail + record.trail + Provenance(notes=record.uses)
                    if not (words := self.saw(trail)):
                        continue
                    self.exposed[key] = words
                    if values := self._echoing_values(record, words) - self.echoes.get(key, set()):
                        self.echoes[key], spreading = values | self.echoes.get(key, set()), True

    def _echoing_values(self, record: NoteRecord, words: DistinctiveWords) -> set[str]:
        values = set(_written_in(record.note))
        context = "\n".join(values)
        if not (found := {value for value in values if words.occur_in(value, context=context)}):
            return found
        own = self._own_text(record)
        return {value for value in found if words.occur_in(value, own=own, context=context)}

    def _own_text(self, record: NoteRecord) -> str:
        """What a version has by right: its sources, the notes it uses, and its earlier words."""
        note = record.note
        earlier = self.clean(note.id)[: note.version - 1]
        unexposed = (r.note for r in earlier if (note.id, r.note.version) not in self.exposed)
        used = [key for key in record.uses if self.exists(key) and not self._text_goes(key)]
        return "\n".join(
            [
                self._sources_of(note),
                *(value for before in unexposed for value in _written_in(before)),
                *(self.record(key).note.text for key in used if key not in self.echoes),
            ]
        )

    def _sources_of(self, note: Note) -> str:
        """The words and days of a note's remaining sources."""
        known = self._source_texts
        if unread := [id for id in note.source_ids if id not in known]:
            known |= dict.fromkeys(unread, "")
            for id, source in self._read_sources(unread).items():
                known[id] = f"{_said_in(source)}\n{source.time.date()}"
        day, spared = note.stated_at.date(), filter(self.target.spares, note.quotes)
        dated = (with_dates(quote.text, day, self._languages) for quote in spared)
        return "\n".join([*(known[id] for id in note.source_ids), *dated])


def cited_by(records: Iterable[NoteRecord]) -> set[str]:
    """Return the ids of the sources that any of those versions cites."""
    return {id for record in records for id in record.note.source_ids}


def plain_reason(relation: str) -> str:
    """Return the reason that a link has when no model's will do."""
    return relation.replace("_", " ")


def _written_in(note: Note) -> Iterator[str]:
    yield from filter(None, (getattr(note, name) for name in SINGLE_FIELDS))
    yield from (value for name in LIST_FIELDS for value in getattr(note, name))
    yield from map(spelt_value, note.values)


def spelt_value(given: FieldValue) -> str:
    """Return a profile value as text, with its field, whose name may hold a key that was said."""
    return f"{given.field.partition('.')[2]} {'' if given.value is None else given.value}".strip()


def _said_in(source: Source) -> str:
    labels = [source.speaker, source.place, *source.people, *source.entities, *source.tags]
    return "\n".join(filter(None, [source.content, *labels]))

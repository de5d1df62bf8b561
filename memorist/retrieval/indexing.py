"""Making sources and notes searchable."""

from collections.abc import Iterable, Sequence
from datetime import date

from memorist.domain.notes import Note
from memorist.domain.sources import MESSAGE, Source
from memorist.domain.text import is_wide, passages
from memorist.retrieval import facets
from memorist.retrieval.dates import find_periods
from memorist.retrieval.terms import ideographs, phrases, terms, tokens
from memorist.stores.keywords import term_key
from memorist.stores.passages import Passage, Traits

# Raise it with any change to what is indexed: stores then index themselves again when opened.
INDEX_FORMAT = 2
# What the default embedder reads of one text.
_PASSAGE_TOKENS = 256
_TITLE_CHARS = 200
_DATED_CHARS = 4_000


def source_passages(source: Source, languages: Sequence[str]) -> list[Passage]:
    """At least one passage, even for a source with no text."""
    body = ". ".join(part for part in (source.title, source.text, source.ocr) if part)
    places = [source.place] if source.place else []
    labels = [*source.people, *source.entities, *places, *source.tags]
    pieces = passages(body or ", ".join(labels) or source.kind, _PASSAGE_TOKENS)
    title = f"{source.title[:_TITLE_CHARS]}. " if source.title else ""
    is_spoken = source.kind == MESSAGE and source.speaker
    speaker = f"{source.speaker}: " if is_spoken else ""
    traits = _traits(body, source.time.date(), languages)
    if source.lat is not None and source.lon is not None:
        traits = traits._replace(lat=source.lat, lon=source.lon)
    made = []
    for index, piece in enumerate(pieces):
        text = speaker + (title if index else "") + piece
        made.append(Passage(source.id, 0, text, traits, *_keys(piece, languages)))
    exact = [
        *map(facets.person_facet, source.people),
        *map(facets.entity_facet, [*source.entities, *places]),
        *(facets.metadata_facet(key, value) for key, value in source.metadata.items()),
    ]
    _label(made[0], labels, exact, languages)
    return made


def note_passages(note: Note, languages: Sequence[str]) -> list[Passage]:
    """The first is the whole text, whose vector the novelty gate compares."""
    traits = _traits(note.text, note.stated_at.date(), languages)
    made = [Passage(note.id, note.version, note.text, traits, *_keys(note.text, languages))]
    unread = passages(note.text, _PASSAGE_TOKENS)[1:]
    if note.tags or note.context:
        unread.append(_described(note))
    made += [Passage(note.id, note.version, piece, traits, [], []) for piece in unread]
    labels = [*note.keywords, *note.entities, *note.tags, note.attribute or "", note.context or ""]
    _label(made[0], labels, map(facets.entity_facet, note.entities), languages)
    if note.subject and note.attribute:
        made[0].facets.append(slot_facet(note.subject, note.attribute, languages))
    return made


def _described(note: Note) -> str:
    """Its text with its context, keywords and tags. A long text leaves room for them."""
    opening = passages(note.text, _PASSAGE_TOKENS // 2)[:1]
    labels = ", ".join(dict.fromkeys([*note.keywords, *note.tags]))
    return "\n".join(filter(None, [*opening, note.context, labels]))


def slot_facet(subject: str | None, attribute: str | None, languages: Sequence[str]) -> int:
    """The key that notes on one subject and attribute share in the catalog's facets."""
    parts = (terms(part or "", languages) or tokens(part or "") for part in (subject, attribute))
    return term_key("slot:" + "|".join(" ".join(sorted(set(part))) for part in parts))


def _keys(text: str, languages: Sequence[str]) -> tuple[list[int], list[int]]:
    """A passage's terms and facets."""
    words = terms(text, languages)
    exact = [*phrases(words), *facets.mention_facets(text)]
    return list(map(term_key, words + ideographs(text))), list(map(term_key, exact))


def _label(
    passage: Passage, labels: Sequence[str], exact: Iterable[str], languages: Sequence[str]
) -> None:
    """Labels add the terms that the text lacks."""
    keys = dict.fromkeys(map(term_key, terms("\n".join(labels), languages)))
    present = set(passage.terms)
    passage.terms += [key for key in keys if key not in present]
    passage.facets += map(term_key, dict.fromkeys(exact))


def _traits(text: str, said_on: date, languages: Sequence[str]) -> Traits:
    # It takes about three pairs of characters to say what one content word says.
    size = sum(1 / 3 if is_wide(term) else 1 for term in terms(text, languages))
    traits = Traits(day=said_on.toordinal(), asks=float("?" in text or "？" in text), size=size)
    if periods := find_periods(text[:_DATED_CHARS], said_on, languages):
        about = min(periods, key=lambda period: period.end - period.start)
        return traits._replace(
            about_first=about.start.toordinal(), about_last=about.end.toordinal()
        )
    return traits

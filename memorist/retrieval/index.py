"""Making sources and notes searchable."""

from collections.abc import Iterable, Sequence
from datetime import date
from itertools import chain, pairwise
from math import nan

from memorist.domain.cells import is_row, other_cells
from memorist.domain.inputs.records import DOCUMENT
from memorist.domain.items import Interaction, Item
from memorist.domain.notes import Note
from memorist.domain.sources import INTERACTION, MESSAGE, STATED_FACT, Source
from memorist.retrieval import facets
from memorist.retrieval.profile.statements import sentence_passages
from memorist.retrieval.ranking.stored_questions import only_asks
from memorist.stores.indexes.keywords import term_key
from memorist.stores.indexes.passages import Passage, Traits
from memorist.stores.indexes.search_cache import EXPIRES
from memorist.text.dates import Period, find_periods, southern
from memorist.text.places import whereabouts
from memorist.text.split import is_wide, passages
from memorist.text.terms import ideographs, phrases, terms, tokens

# Raise it with any change to what is indexed: stores then index themselves again when opened.
INDEX_FORMAT = 5
# What the default embedder reads of one text.
_PASSAGE_TOKENS = 256
_TITLE_CHARS = 200
_ITEM_CHARS = 2_000
_DATED_CHARS = 4_000
_LONGEST_STAY_DAYS = 21


def source_passages(source: Source, languages: Sequence[str]) -> list[Passage]:
    """All of a source's passages: those that are searched, then its sentences."""
    return searched_passages(source, languages) + sentence_passages(source)


def searched_passages(source: Source, languages: Sequence[str]) -> list[Passage]:
    """At least one passage, even for a source with no text."""
    body = ". ".join(part for part in (source.title, source.text, source.ocr) if part)
    places = [source.place] if source.place else []
    labels = [*source.people, *source.entities, *places, *source.tags]
    if is_row(source) and source.kind not in (MESSAGE, DOCUMENT):
        labels.append(source.kind.replace("_", " "))
    if is_row(source) and source.kind != MESSAGE and source.speaker:
        labels.append(source.speaker)
    cells = other_cells(source)
    whole = "\n".join(filter(None, (body, cells)))
    pieces = passages(whole or ", ".join(labels) or source.kind, _PASSAGE_TOKENS)
    title = f"{source.title[:_TITLE_CHARS]}. " if source.title else ""
    is_spoken = source.kind == MESSAGE and source.speaker
    speaker = f"{source.speaker}: " if is_spoken else ""
    where = whereabouts(source)
    lat, lon = where.point or (nan, nan)
    said_on = source.at.date() if source.at else None
    # A year in an item's title is no date in the user's life.
    dated = source.text if source.kind == INTERACTION else body if said_on else whole
    periods = _periods(southern(dated) if lat < 0 else dated, said_on, languages)
    words = [terms(piece, languages) for piece in pieces]
    traits = _traits(whole, chain(*words) if whole else (), said_on, periods)
    asks = source.kind == MESSAGE and only_asks(body)
    traits = traits._replace(lat=lat, lon=lon, only_asks=float(asks))
    embedded = bool(source.text or source.ocr) or Interaction.of(source) is None
    made = []
    for index, piece in enumerate(pieces):
        text = speaker + (title if index else "") + piece
        made.append(Passage(source.id, 0, text, traits, *_keys(piece, words[index]), embedded))
    exact = [
        *map(facets.person_facet, source.people),
        *map(facets.first_name_facet, source.people),
        *map(facets.entity_facet, source.entities),
        *(facets.PLACE + name for name in where.names),
        *([facets.LOCATED] if where.names or where.point else []),
        *map(facets.day_facet, days_spoken_of(source, languages)),
        *(facets.metadata_facet(key, value) for key, value in source.metadata.items()),
        *([EXPIRES] if source.expires_at else []),
    ]
    _label(made[0], labels, exact, languages)
    return made


def item_text(item: Item) -> str:
    """What an item's one vector is made of: as much of its text as the embedder reads."""
    return item.text[:_ITEM_CHARS]


def days_spoken_of(source: Source, languages: Sequence[str]) -> list[int]:
    """The days that a record names, and those between two that are close, as in a booking."""
    if source.kind in (MESSAGE, STATED_FACT, INTERACTION):
        return []
    periods = _periods(source.content, source.at.date() if source.at else None, languages)
    brief = (p for p in periods if (p.end - p.start).days <= _LONGEST_STAY_DAYS)
    named = sorted({day.toordinal() for period in brief for day in (period.start, period.end)})
    stays = (range(a, b) for a, b in pairwise(named) if b - a <= _LONGEST_STAY_DAYS)
    return sorted(set(named).union(*stays))


def note_passages(note: Note, languages: Sequence[str]) -> list[Passage]:
    """The first is the whole text, whose vector the novelty gate compares."""
    said_on = note.stated_at.date()
    words = terms(note.text, languages)
    traits = _traits(note.text, words, said_on, _periods(note.text, said_on, languages))
    made = [Passage(note.id, note.version, note.text, traits, *_keys(note.text, words))]
    unread = passages(note.text, _PASSAGE_TOKENS)[1:]
    if note.tags or note.context:
        unread.append(_described(note))
    unread += note.situations
    made += [Passage(note.id, note.version, piece, traits, [], []) for piece in unread]
    labels = [*note.keywords, *note.entities, *note.tags, note.attribute or "", note.context or ""]
    labels += note.situations
    exact = list(map(facets.entity_facet, note.entities))
    exact += [facets.category_facet(note.category)] if note.category else []
    exact += [facets.FILLS_A_FIELD] if note.values else []
    _label(made[0], labels, exact, languages)
    if note.subject and note.attribute:
        made[0].facets.append(slot_facet(note.subject, note.attribute, languages))
    return made


def _described(note: Note) -> str:
    """Its text with its context, keywords and tags. A long text leaves room for them."""
    opening = passages(note.text, _PASSAGE_TOKENS // 2)[:1]
    labels = ", ".join(dict.fromkeys([*note.keywords, *note.tags]))
    return "\n".join(filter(None, [*opening, note.context, labels]))


def slot_facet(subject: str | None, attribute: str | None, languages: Sequence[str]) -> int:
    """The key that notes on one subject and attribute share in the search cache's facets."""
    parts = (terms(part or "", languages) or tokens(part or "") for part in (subject, attribute))
    return term_key("slot:" + "|".join(" ".join(sorted(set(part))) for part in parts))


def _keys(text: str, words: list[str]) -> tuple[list[int], list[int]]:
    """A passage's terms and facets."""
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


def _periods(text: str, said_on: date | None, languages: Sequence[str]) -> list[Period]:
    """If the text's own day is unknown, only dates in full mean anything."""
    if not text:
        return []
    periods = find_periods(text[:_DATED_CHARS], said_on or date(2000, 1, 1), languages)
    return [period for period in periods if said_on or not (period.relative or period.yearless)]


def _traits(text: str, words: Iterable[str], said_on: date | None, periods: list[Period]) -> Traits:
    # It takes about three pairs of characters to say what one content word says.
    size = sum(1 / 3 if is_wide(term) else 1 for term in words)
    day = said_on.toordinal() if said_on else nan
    traits = Traits(day=day, asks=float("?" in text or "？" in text), size=size)
    if periods:
        about = min(periods, key=lambda period: period.end - period.start)
        return traits._replace(
            about_first=about.start.toordinal(), about_last=about.end.toordinal()
        )
    return traits

"""What forgetting reports, and how passages are cut out of a source."""

import re
from collections.abc import Collection

from pydantic import BaseModel, Field

from memorist.domain.cells import is_row
from memorist.domain.notes import Relation
from memorist.domain.sources import INTERACTION, STATED_FACT, Source

_TEXTS = ("title", "text", "ocr")
_LABELS = ("people", "entities", "tags")


class Erasure(BaseModel):
    """What forgetting erased, by id. It never holds the text."""

    sources: list[str] = Field([], description="Erased whole.")
    """The sources that are gone."""
    cut_sources: list[str] = Field([], description="Kept, less a forgotten note's passages.")
    """The sources that stay, with the passages that a forgotten note quoted cut out."""
    echoes: list[str] = Field([], description="Replies that lost sentences which repeated it.")
    """The assistant's replies that repeated it. Each is also in `cut_sources` or `sources`."""
    notes: list[str] = Field([], description="Erased with all their versions.")
    """The notes that are gone."""
    reverted_notes: list[str] = Field([], description="Kept, less some versions or words.")
    """The notes that stay, without the versions or words that stemmed from what was forgotten."""
    links: list[tuple[str, Relation, str]] = Field([], description="From, relation and to.")
    """The `(from_id, relation, to_id)` of each link that went, or lost versions or its reason."""
    pending: list[str] = Field([], description="Sources to distil and notes to link again.")
    """What was queued, to make up for notes and links that went with the target."""
    not_found: list[str] = Field([], description="Given ids that this user does not have.")
    """The given ids that name nothing in this user's namespace."""

    def __add__(self, other: "Erasure") -> "Erasure":
        return Erasure(
            **{name: getattr(self, name) + getattr(other, name) for name in Erasure.model_fields}
        )


def cut(source: Source, passages: Collection[str]) -> Source | None:
    """The source less those passages, or None if it has to go whole."""
    texts = {name: text for name in _TEXTS if (text := getattr(source, name))}
    unplaced = any(all(p not in text for text in texts.values()) for p in passages)
    if source.kind == STATED_FACT or unplaced or not passages:
        return None
    # The title stands for the interaction itself: without it, the rating would count on unseen.
    if source.kind == INTERACTION and any(p in (source.title or "") for p in passages):
        return None
    rest = source.model_copy(update={name: cut_text(t, passages) for name, t in texts.items()})
    if not re.search(r"\w", rest.content):
        return None

    def stays(label: str) -> bool:
        return label in rest.content or label not in source.content

    labels = {name: list(filter(stays, getattr(source, name))) for name in _LABELS}
    place = source.place if source.place and stays(source.place) else None
    # A row's cells are shown with its text.
    metadata = {k: v for k, v in source.metadata.items() if not is_row(source) or stays(str(v))}
    return rest.model_copy(update={**labels, "place": place, "metadata": metadata})


def cut_text(text: str, passages: Collection[str]) -> str:
    """The text less those passages."""
    spans = []
    for passage in passages:
        # The passage "No" must not take the start of "Nobody" with it.
        literal = re.escape(passage.strip())
        whole = list(re.finditer(rf"(?<!\w){literal}(?!\w)[ \t]*", text))
        spans += [match.span() for match in whole or re.finditer(rf"{literal}[ \t]*", text)]
    kept, reached = [], 0
    for start, end in sorted(spans):
        kept.append(text[reached:start])
        reached = max(reached, end)
    return "".join([*kept, text[reached:]]).strip() if spans else text

"""What the recall graph takes, keeps and gives."""

from dataclasses import dataclass
from typing import Annotated, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from memorist.domain.results import Hit
from memorist.retrieval.query.parse import ParsedQuery
from memorist.retrieval.ranking.taught import Taught
from memorist.workflows.common.state import FilterInput, Json, UserInput, dump_of

DEFAULT_K = 10


@dataclass
class RecallContext:
    """Options of one run that do not change its hits."""

    show_candidates: Annotated[
        int, Field(description="How many of each step's best candidates are shown with their text.")
    ] = 10


# Reading candidates' text costs time, which a caller who sees only the hits need not spend.
HITS_ONLY = RecallContext(show_candidates=0)


class Candidate(TypedDict):
    """A source or note that may become a hit."""

    id: Annotated[str, Field(description="The source's or note's id.")]
    text: Annotated[str, Field(description="The start of its text.")]
    score: NotRequired[Annotated[float, Field(description="Its score so far.")]]


class Nomination(TypedDict):
    """What one view found."""

    best: Annotated[list[Candidate], Field(description="Its first few candidates, to be read.")]
    ids: Annotated[list[str], Field(description="All its candidates, which `fuse` scores.")]


class RecallInput(UserInput, FilterInput):
    """A search of one user's memory."""

    query: Annotated[str, Field(description="What to search for.")]
    k: NotRequired[Annotated[int | None, Field(description="How many hits to return (10).")]]
    exclude_session: NotRequired[
        Annotated[str | None, Field(description="A conversation to leave out.")]
    ]
    exclude_from: NotRequired[
        Annotated[str | None, Field(description="Leave it out only from the source with this id.")]
    ]


class RecallOutput(TypedDict):
    """The result of a search."""

    hits: Annotated[list[Annotated[Json, dump_of(Hit)]], Field(description="The best, first.")]


class RecallState(RecallInput, RecallOutput):
    """Scores follow from these fields, so editing a view's `ids` changes the hits."""

    parsed_query: Annotated[
        Json, dump_of(ParsedQuery), Field(description="The query's terms, names and periods.")
    ]
    keywords_only: Annotated[bool, Field(description="Whether the embedder is down.")]
    taught: Annotated[Taught, Field(description="The ids that feedback lifts or lowers.")]
    by_keywords: Annotated[Nomination, Field(description="What BM25 found.")]
    by_meaning: Annotated[Nomination, Field(description="What the embedder found.")]
    by_structure: Annotated[
        Nomination, Field(description="What has the time, place, people or kind in the query.")
    ]
    ranking: Annotated[
        list[Candidate], Field(description="The best candidates before the reranker.")
    ]
    linked_notes: Annotated[
        list[str], Field(description="The notes whose links are followed, by id.")
    ]

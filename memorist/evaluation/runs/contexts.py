"""How much of a question's evidence the default context holds, and at what size."""

import re
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Self

from pydantic import BaseModel

from memorist.evaluation.datasets.common import BenchmarkQuestion
from memorist.evaluation.runs.scratch import USER
from memorist.memory import Memory

# A context writes "yesterday" as "yesterday [2023-05-06]".
_ADDED_DATE = re.compile(r" \[\d{4}[-\d]*(?: to \d{4}[-\d]*)?\]")


class ContextScore(BaseModel):
    """Shares of the evidence, and the length of the context's text."""

    held: float
    """Among the sources of the context's hits, perhaps as an excerpt or through a note."""
    verbatim: float
    """Held, and with all its words in the text."""
    characters: float

    @classmethod
    def mean(cls, scores: Sequence[Self]) -> Self:
        return cls(**{name: fmean(getattr(s, name) for s in scores) for name in cls.model_fields})


def score_context(
    memory: Memory, question: BenchmarkQuestion, texts: Mapping[str, str]
) -> ContextScore:
    """Score the default context for a question. `texts` has each source's text, by id."""
    context = memory.context(question.text, user_id=USER, as_of=question.asked_at)
    evidence, shown = set(question.evidence), _words(context.text)
    held = evidence.intersection(id for hit in context.hits for id in hit.source_ids)
    verbatim = [id for id in held if _words(texts[id]) in shown]
    return ContextScore(
        held=len(held) / len(evidence),
        verbatim=len(verbatim) / len(evidence),
        characters=len(context.text),
    )


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+", _ADDED_DATE.sub("", text)))

"""The novelty gate: SAGE (arXiv 2605.30711), made unable to discard a correction."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from memorist.domain.arrays import Vectors
from memorist.guards.differences import is_small_edit, new_details, same_words, wording

Action = Literal["add", "repeat", "ask"]

THRESHOLD = 0.025
"""τ, fixed at the value that the paper's decays to."""
BAND = 0.055
"""δ: novelty below τ + δ is never added unasked."""
_RELATED = 0.55
"""The least cosine at which a neighbour's words are searched for a change."""
_RENAMED = 0.25
"""The same, for one name or figure in place of another, which moves a short text's vector far."""

_PUBLISHED_START, _PUBLISHED_DECAY, _PUBLISHED_BAND = 0.25, 0.9, 0.025


@dataclass(frozen=True)
class Neighbour:
    """A stored note near the candidate, with the wordings that it stands for."""

    text: str
    vector: Vectors
    wordings: Sequence[str] = ()


@dataclass(frozen=True)
class Spread:
    """How many notes the user has, and the length of the mean of their unit vectors."""

    count: int
    mean_length: float


@dataclass(frozen=True)
class Decision:
    """What the gate decided for one statement.

    `neighbour` is the index of the note that is repeated, or that the model is to be shown.
    """

    action: Action
    neighbour: int | None
    novelty: float


def decide(
    text: str,
    vector: Vectors,
    neighbours: Sequence[Neighbour],
    spread: Spread,
) -> Decision:
    """Add a statement, count it as a repeat, or ask a model. Neighbours come nearest first."""
    if not neighbours:
        return Decision("add", None, 1.0)
    cosines = np.array([neighbour.vector for neighbour in neighbours]) @ vector
    novelty = _novelty(cosines, spread, len(vector))
    said = wording(text)
    for index, neighbour in enumerate(neighbours):
        if said in neighbour.wordings or said == wording(neighbour.text):
            return Decision("repeat", index, novelty)
    related = [(i, neighbours[i].text) for i in range(len(neighbours)) if cosines[i] >= _RENAMED]
    for index, stored in related:
        if same_words(text, stored):
            return Decision("repeat", index, novelty)
    # A changed value may move the vector far, but leaves most of the words.
    edited = (index for index, stored in related if _is_changed(text, stored, cosines[index]))
    shown = next(edited, int(cosines.argmax()) if novelty < THRESHOLD + BAND else None)
    return Decision("add" if shown is None else "ask", shown, novelty)


def _is_changed(text: str, stored: str, cosine: float) -> bool:
    if not is_small_edit(text, stored):
        return False
    return cosine >= _RELATED or bool(new_details(text, [stored]) and new_details(stored, [text]))


def decide_as_published(vector: Vectors, vectors: Vectors) -> Decision:
    """The paper's gate over all of a user's vectors, for comparison.

    Its density term vanishes from the second note on, so τ depends only on their count.
    """
    if not len(vectors):
        return Decision("add", None, 1.0)
    cosines = np.asarray(vectors) @ vector
    spread = Spread(len(vectors), float(np.linalg.norm(np.mean(vectors, axis=0))))
    novelty = _novelty(cosines, spread, len(vector))
    threshold = THRESHOLD + _PUBLISHED_START * _PUBLISHED_DECAY ** (len(vectors) - 1)
    if novelty >= threshold + _PUBLISHED_BAND:
        return Decision("add", None, novelty)
    return Decision("repeat" if novelty < threshold else "ask", int(cosines.argmax()), novelty)


def _novelty(cosines: Vectors, spread: Spread, dimensions: int) -> float:
    """ν from a von Mises-Fisher density. κ is so large that notes left out add nothing to it."""
    length = min(max(spread.mean_length, 1e-3), 1 - 1e-9)
    kappa = length * (dimensions - length**2) / (1 - length**2)
    nearest = float(cosines.max())
    mass = float(np.exp(kappa * (cosines.astype(np.float64) - nearest)).sum())
    support = nearest + math.log(mass / max(spread.count, len(cosines))) / kappa
    return min(max((1 - support) / 2, 0.0), 1.0)

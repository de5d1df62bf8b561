"""The candidates-by-signals matrix, and how a policy turns it into scores."""

from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from memorist.domain.arrays import Floats, Ints, Mask
from memorist.domain.policy import SIGNALS, Policy

COLUMN = {name: index for index, name in enumerate(SIGNALS)}
# The signals that grade a match. The fusion mode is about these; the rest are always weighted.
_GRADED = [COLUMN[name] for name in ("words", "meaning", "window", "session_words", "like_best")]
_weights = attrgetter(*SIGNALS)
_RRF_OFFSET = 60
# Gives first place about the standard score of a good match, to keep the other signals in scale.
_RRF_SCALE = 4 * (_RRF_OFFSET + 1)


@dataclass
class Candidates:
    """One row for each unit, and one column for each of `SIGNALS`."""

    units: Ints
    values: Floats

    def __getitem__(self, signal: str) -> Floats:
        return self.values[:, COLUMN[signal]]

    def rows(self, units: Ints | list[int]) -> Ints:
        return self.units.searchsorted(units)


@dataclass
class Scores:
    """For each unit, ascending, what each of `SIGNALS` adds to its score, and its bare value."""

    units: Ints
    parts: Floats
    signals: Floats

    def including(self, more: list[int]) -> "Scores":
        """A copy, with a row of zeros for each unit that is new."""
        units = np.union1d(self.units, np.array(more, np.int64))
        parts, signals = np.zeros((2, len(units), len(SIGNALS)))
        rows = units.searchsorted(self.units)
        parts[rows], signals[rows] = self.parts, self.signals
        return Scores(units, parts, signals)

    def among(self, rows: Mask) -> "Scores":
        return Scores(self.units[rows], self.parts[rows], self.signals[rows])


def shares(values: Floats, policy: Policy) -> Floats:
    """What each signal adds to each candidate's score."""
    weights = np.array(_weights(policy), np.float64)
    graded = [column for column in _GRADED if weights[column]]
    if policy.fusion == "sum" and graded:
        weights[graded] = weights[graded].mean()
    if policy.fusion == "rrf":
        values = values.copy()
        for column in graded:
            values[:, column] = _reciprocal_ranks(values[:, column])
    weighted: Floats = values * weights
    return weighted


def _reciprocal_ranks(values: Floats) -> Floats:
    """Equal values share a rank. The lowest, which for words means no match, gets nothing."""
    ranks = 1 + np.searchsorted(np.sort(-values), -values)
    return np.where(values > values.min(), _RRF_SCALE / (_RRF_OFFSET + ranks), 0)

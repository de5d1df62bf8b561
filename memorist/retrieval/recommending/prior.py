"""Recommending with no model: the ranker's order, changed by what the user said and asks."""

from collections.abc import Callable, Sequence

import numpy as np

from memorist.domain.results import Hit, Recommendation
from memorist.retrieval.recommending.ranker import rank_items
from memorist.stores.activity import Activity
from memorist.stores.passages import Vectors
from memorist.stores.view import View


def prior(
    view: View,
    activity: Activity,
    candidates: list[str] | None,
    instruction: str | None,
    as_of: int,
    count: int,
    recalled: Sequence[Hit],
    embed: Callable[[str], Vectors],
    languages: Sequence[str],
) -> list[Recommendation]:
    """The best `count`, best first. Candidates must be distinct, and in the catalogue."""
    catalogue = activity.catalogue
    rows = None if candidates is None else np.array([catalogue.ids.index(c) for c in candidates])
    ranked = rank_items(activity, view.ledger.scope.key or None, rows, as_of, count)
    return [
        Recommendation(
            item_id=catalogue.ids[row],
            title=catalogue.titles[row],
            score=1 / (1 + np.exp(-logit)),
            reason="Ranked by the interactions so far.",
        )
        for row, logit in zip(ranked.items[:count], ranked.logit, strict=False)
    ]

"""Recommending with no model: the ranker's order, changed by what the user said and asks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from memorist.domain.arrays import Floats, Ints
from memorist.domain.results import Hit, Recommendation
from memorist.recommender.explain import Grounds, History, Met, confirmed, explain, ordered
from memorist.recommender.item_ranker import NO_ITEM, Ranked, had_items, rank_items
from memorist.recommender.preferences import score as weighing
from memorist.recommender.preferences.load import statements
from memorist.recommender.preferences.match import Lexicon
from memorist.recommender.preferences.score import Concern, Embed, Weighed, word_shares
from memorist.stores.ledger.activity import Activity
from memorist.stores.ledger.item_weights import Fits
from memorist.stores.ledger.items import Catalogue
from memorist.stores.view import View, best

# How many more items than asked for are drawn by history, and as many again by words.
_SPARE = 100
# A wish that fits an item less, or a share that is smaller, is not given as a reason.
_WORTH_SAYING = 0.2
# Larger logits are scaled down together, so that scores do not all round to 0 or 1.
_LARGEST_LOGIT = 4.0
# The most that an item loses for trailing the best, and the gap by which two thirds of it is lost.
_FOR_TRAILING, _TELLING_GAP = 0.25, 2.0


@dataclass(frozen=True)
class _Words:
    catalogue: Catalogue
    lexicon: Lexicon
    said: list[Concern]
    asked: list[Concern]

    def on(self, rows: Ints) -> tuple[Weighed, Weighed]:
        return (
            weighing.weigh(self.said, self.catalogue, self.lexicon, rows),
            weighing.weigh(self.asked, self.catalogue, self.lexicon, rows),
        )


def prior(
    view: View,
    activity: Activity,
    fits: Fits,
    candidates: list[str] | None,
    instruction: str | None,
    as_of: int,
    count: int,
    recalled: Sequence[Hit],
    embed: Embed,
    languages: Sequence[str],
) -> list[Recommendation]:
    """The best `count`, best first. Candidates must be distinct, and in the catalogue.

    `recalled` adds to the evidence and orders it, and changes no score.
    """
    catalogue, person = activity.catalogue, view.ledger.scope.key or None
    if not len(catalogue) or candidates == []:
        return []
    words = _read_words(view, catalogue, instruction, as_of, embed, languages)
    rows: Ints | None
    if candidates is not None:
        rows = np.array([catalogue.rows[id] for id in candidates], np.int64)
    elif words.said or words.asked:
        rows = _drawn(activity, fits, person, words, as_of, count)
    else:
        rows = None
    ranked = rank_items(activity, person, rows, as_of, count if rows is None else len(rows), fits)
    if not len(ranked.items):
        return []
    said, asked = words.on(ranked.items)
    added = word_shares(ranked.logit, said, asked)
    logit = ranked.logit + added["said"] + added["instruction"]
    columns = np.argsort(-logit, kind="stable")[:count]
    scores, history = _scores(logit[columns]), History(view, activity, as_of)
    if any(share.any() for share in added.values()):
        scores *= _keeping_up(logit[columns])
    ranked = _worth_citing(ranked, columns, catalogue, history)
    own = (ranked.items, ranked.like, ranked.had_with, ranked.against)
    met = history.met(np.concatenate([items[columns] for items in own]).tolist())
    related = history.bearing_on(ranked.items[columns], recalled)
    found = []
    for column, score, hits in zip(columns.tolist(), scores.tolist(), related, strict=True):
        reason, cited = explain(_grounds(ranked, column, said, asked, met))
        row = ranked.items[column]
        found.append(
            Recommendation(
                item_id=catalogue.ids[row],
                title=catalogue.titles[row],
                score=score,
                reason=reason,
                evidence=ordered(cited, hits, recalled),
                why={name: share[column] + 0.0 for name, share in (ranked.shares | added).items()},
            )
        )
    return found


def _read_words(
    view: View,
    catalogue: Catalogue,
    instruction: str | None,
    as_of: int,
    embed: Embed,
    languages: Sequence[str],
) -> _Words:
    lexicon = Lexicon.of(catalogue, languages)
    asked = weighing.requested(instruction or "", catalogue, lexicon, embed, languages)
    stated = statements(view, as_of, lexicon.commonest_tags, languages)
    return _Words(
        catalogue, lexicon, weighing.standing(stated, asked, catalogue, lexicon, embed), asked
    )


def _drawn(
    activity: Activity, fits: Fits, person: int | None, words: _Words, as_of: int, count: int
) -> Ints:
    """The best by history, and the best by words, among which the more popular go first."""
    by_history = rank_items(activity, person, None, as_of, count + _SPARE, fits).items
    rows = np.flatnonzero(~had_items(activity, person, as_of) & ~activity.catalogue.removed)
    if len(rows) <= len(by_history):
        return by_history
    past = slice(activity.until(as_of))
    fans = np.bincount(activity.item[past], activity.liking[past] > 0, len(activity.catalogue))
    popularity = np.log1p(fans[rows])
    by_words = popularity + sum(word_shares(popularity, *words.on(rows)).values())
    return np.union1d(by_history, rows[best(by_words, count + _SPARE)])


def _worth_citing(ranked: Ranked, columns: Ints, catalogue: Catalogue, history: History) -> Ranked:
    """With only those likenesses that the user would agree to, for the items that are shown."""
    like, against, rows = ranked.like.copy(), ranked.against.copy(), ranked.items[columns]
    like[columns] = confirmed(catalogue, rows, like[columns])
    for column in columns[like[columns] == NO_ITEM].tolist():
        like[column] = history.liked_of_its_kind(int(ranked.items[column]))
    against[ranked.shares["rated"] > -_WORTH_SAYING] = NO_ITEM
    against[columns] = confirmed(catalogue, rows, against[columns])
    return replace(ranked, like=like, against=against)


def _scores(logit: Floats) -> Floats:
    scale = max(float(np.abs(logit).max(initial=0)) / _LARGEST_LOGIT, 1.0)
    scores: Floats = 1 / (1 + np.exp(-logit / scale))
    return scores


def _keeping_up(logit: Floats) -> Floats:
    """Words lift all that they fit so far that the scores would no longer tell those apart."""
    kept: Floats = 1 + _FOR_TRAILING * np.expm1((logit - logit.max()) / _TELLING_GAP)
    return kept


def _grounds(
    ranked: Ranked, column: int, said: Weighed, asked: Weighed, met: dict[int, Met]
) -> Grounds:
    return Grounds(
        refused=asked.strongest(column, -1, _WORTH_SAYING),
        asked=asked.strongest(column, 1, _WORTH_SAYING),
        disliked=said.strongest(column, -1, _WORTH_SAYING),
        liked=said.strongest(column, 1, _WORTH_SAYING),
        itself=met.get(ranked.items[column]),
        like=met.get(ranked.like[column]),
        had_with=met.get(ranked.had_with[column]),
        against=met.get(ranked.against[column]),
        people=int(ranked.people[column]),
        popular=bool(ranked.shares["popularity"][column] > 0),
        rising=bool(ranked.rising[column]),
        personal=ranked.personal,
        is_asking=any(concern.wish.strength > 0 for concern in asked.concerns),
    )

"""What a user's statements and present request add to each item's score."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from memorist.domain.arrays import Floats, Ints, Vectors
from memorist.recommender.preferences import vocabulary
from memorist.recommender.preferences.load import Statement
from memorist.recommender.preferences.match import Fit, Lexicon, Terms, closeness, topic_terms
from memorist.recommender.preferences.parse import AGAINST, Wish, requested_wishes
from memorist.stores.ledger.items import Catalogue

Embed = Callable[[str], Vectors]

# A stated liking is one signal among others, in the ranker's own units.
_LIKED = 2.0
# These are multiples of the spread of the scores so far, so that no history outweighs them.
_DISLIKED, _REQUESTED, _REFUSED = 1.0, 3.0, 4.5
_LEAST_SPREAD = 3.0
# What a likeness in meaning is worth beside a match in words.
_BY_MEANING = 0.6
_MOST_STATED, _MOST_REQUESTED, _MOST_BY_MEANING = 40, 24, 8


class Concern(NamedTuple):
    """A wish with what it picks out. `statement` is None for a part of the request."""

    wish: Wish
    words: Terms
    fit: Fit
    vector: Vectors | None
    statement: Statement | None = None


@dataclass(frozen=True)
class Weighed:
    """`degrees` has a row for each concern and a column for each item, signed as the wish is."""

    concerns: list[Concern]
    degrees: Floats

    @property
    def wanted(self) -> Floats:
        """Meeting one wish counts most, and meeting them all a little more."""
        liked = self.degrees[[concern.wish.strength > 0 for concern in self.concerns]]
        if not len(liked):
            return np.zeros(self.degrees.shape[1])
        return np.asarray(0.75 * liked.max(axis=0) + 0.25 * liked.mean(axis=0))

    @property
    def unwanted(self) -> Floats:
        return np.asarray(-self.degrees.min(axis=0, initial=0))

    def strongest(self, column: int, sign: int, least: float) -> Concern | None:
        """The wish that speaks most for the item, or with a sign of -1 against it."""
        degrees = self.degrees[:, column] * sign
        return self.concerns[degrees.argmax()] if degrees.max(initial=0) >= least else None


def requested(
    instruction: str, catalogue: Catalogue, lexicon: Lexicon, embed: Embed, languages: Sequence[str]
) -> list[Concern]:
    wishes = [
        part
        for wish in requested_wishes(instruction)
        for part in _with_non_refused(wish, lexicon, languages)
    ]
    # Refusals first, since a long request may have more parts than are weighed.
    wishes = sorted(wishes, key=lambda wish: wish.strength)[:_MOST_REQUESTED]
    concerns = []
    for wish in wishes:
        words = lexicon.labelled(topic_terms(wish.topic, languages))
        named = [] if lexicon.are_tags(words) else lexicon.named(words).rows.tolist()
        if named:
            # "Something like Alien" asks for what that item is, and not for its title's words.
            vector = catalogue.vectors[named[0]] if wish.strength > 0 else None
        else:
            vector = None if lexicon.settles(words) else embed(wish.topic)
        fit = lexicon.fit_of_name(words) if named else lexicon.fit(words, partly=wish.strength > 0)
        concerns.append(Concern(wish, words, fit, vector))
    return concerns


def _with_non_refused(wish: Wish, lexicon: Lexicon, languages: Sequence[str]) -> list[Wish]:
    """Only the catalogue can tell "non-horror", a refusal, from "non-stick" and "non-fiction"."""
    found = vocabulary.NON.search(wish.topic)
    if not found or wish.strength <= 0 or lexicon.are_tags(topic_terms(found[0], languages)):
        return [wish]
    if not lexicon.is_whole_tag(lexicon.labelled(topic_terms(found[1], languages))):
        return [wish]
    rest = " ".join(wish.topic.replace(found[0], " ").split())
    wanted = [wish._replace(topic=rest)] if topic_terms(rest, languages) else []
    return [wish._replace(topic=found[1], strength=AGAINST), *wanted]


def standing(
    said: Sequence[Statement],
    request: Sequence[Concern],
    catalogue: Catalogue,
    lexicon: Lexicon,
    embed: Embed,
) -> list[Concern]:
    """The statements that bear on the catalogue, less those that later words overrule."""
    concerns: list[Concern] = []
    seen: set[tuple[Terms, str | None]] = set()
    by_meaning = 0
    for statement in said:
        wish, words = statement.wish, lexicon.labelled(statement.words)
        if (words, statement.item_id) in seen:
            continue
        # However much else a user has liked since, a dislike or a word on a tag still counts.
        if len(concerns) >= _MOST_STATED and wish.strength > 0 and not lexicon.are_tags(words):
            continue
        is_remark = wish.offhand or bool(vocabulary.OCCASION.match(wish.topic))
        fit = _stated_fit(wish.topic, words, lexicon, is_remark=is_remark)
        is_vague = not is_remark and not lexicon.settles(words) and by_meaning < _MOST_BY_MEANING
        reviewed = catalogue.rows.get(statement.item_id or "")
        if not (len(fit.rows) or is_vague or reviewed is not None):
            continue
        seen.add((words, statement.item_id))
        if words and _is_overruled(wish, words, concerns, request):
            continue
        vector = None
        if reviewed is not None:
            vector, fit = catalogue.vectors[reviewed], Fit(np.array([reviewed]), np.ones(1))
        elif is_vague and words:
            vector, by_meaning = embed(wish.topic), by_meaning + 1
        concerns.append(Concern(wish, words, fit, vector, statement))
    return concerns


def _stated_fit(topic: str, words: Terms, lexicon: Lexicon, *, is_remark: bool) -> Fit:
    """A passing remark counts only if it names tags, or a title of several words."""
    if is_remark and not lexicon.are_tags(words):
        is_title = len(words) > 1 and not topic.islower()
        return lexicon.named(words if is_title else frozenset())
    return lexicon.fit(words, partly=False) if topic.islower() else lexicon.fit_of_name(words)


def _is_overruled(
    wish: Wish, words: Terms, later: Sequence[Concern], request: Sequence[Concern]
) -> bool:
    """By a later word on the same or a wider topic, or by asking for the very thing."""

    def opposes(other: Concern) -> bool:
        return bool(other.words) and other.wish.strength * wish.strength <= 0

    return any(other.words <= words and opposes(other) for other in [*later, *request]) or any(
        words <= other.words and other.wish.strength > 0 and opposes(other) for other in request
    )


def weigh(concerns: list[Concern], catalogue: Catalogue, lexicon: Lexicon, rows: Ints) -> Weighed:
    degrees = np.zeros((len(concerns), len(rows)))
    # "I hate horror, except Alien": the later and narrower word holds for that item.
    excepted = np.zeros(len(rows))
    for index, concern in enumerate(concerns):
        strength = concern.wish.strength
        degrees[index] = strength * _degrees(concern, catalogue, lexicon, rows)
        if concern.statement and strength < 0:
            degrees[index] *= 1 - excepted
        elif concern.statement and concern.words and not lexicon.are_tags(concern.words):
            excepted = np.maximum(excepted, lexicon.named(concern.words).at(rows))
    return Weighed(concerns, degrees)


def _degrees(concern: Concern, catalogue: Catalogue, lexicon: Lexicon, rows: Ints) -> Floats:
    by_words = concern.fit.at(rows)
    if concern.vector is None:
        return by_words
    is_asked = concern.statement is None and concern.wish.strength > 0
    graded = is_asked and not lexicon.has_tag(concern.words)
    by_meaning = closeness(catalogue, concern.vector, rows, graded=graded)
    if concern.words and lexicon.are_tags(concern.words):
        by_meaning *= lexicon.untagged[rows]
    return 1 - (1 - by_words) * (1 - _BY_MEANING * by_meaning)


def word_shares(logit: Floats, said: Weighed, asked: Weighed) -> dict[str, Floats]:
    """A dislike sinks an item below the rest, and the request outranks all that went before."""
    liked = _LIKED * said.wanted
    stated = liked - _DISLIKED * _spread(logit + liked) * said.unwanted
    request = _spread(logit + stated) * (_REQUESTED * asked.wanted - _REFUSED * asked.unwanted)
    return {"said": stated, "instruction": request}


def _spread(scores: Floats) -> float:
    return max(float(np.ptp(scores)) + 1, _LEAST_SPREAD)

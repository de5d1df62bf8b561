"""Reading likes, dislikes and requests out of a user's own words, with no model."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from memorist.recommender.preferences import vocabulary
from memorist.text.english import STOP_WORDS
from memorist.text.split import sentences
from memorist.text.terms import tokens

FOR, AGAINST, INDIFFERENT = 1.0, -1.0, 0.0
# "I used to love it" and "I prefer tea to coffee" only hint at a dislike.
_COOLED = -0.3
_LONGEST_SENTENCE, _LONGEST_TOPIC_WORDS, _LONGEST_LISTED_WORDS = 600, 12, 4
_LONGEST_LIST = 12
_MARKS = " .!?。！？\"“”'"
_QUOTED_SPEECH = re.compile(r'["“][^"“”]*\b(?:I|[Mm]y)\b[^"“”]*["”]|```.*?```|^>.*$', re.S | re.M)


class Wish(NamedTuple):
    """An empty `topic` stands for "it". Indifference takes back an earlier wish."""

    topic: str
    strength: float
    sentence: str
    # A mood, such as "I want a comedy", and not a taste.
    passing: bool = False
    # A remark, such as "the weather is awful", which is seldom about the catalogue.
    offhand: bool = False


class _Stance(NamedTuple):
    about: str
    strength: float
    passing: bool = False
    offhand: bool = False


def stated_wishes(text: str, names: Collection[str] = ()) -> list[Wish]:
    """The speaker's own tastes, in the order stated. `names` are what a note may call them."""
    return [
        Wish(
            topic,
            strength,
            sentence,
            stance.passing or bool(vocabulary.FOR_NOW.search(sentence)),
            stance.offhand,
        )
        for sentence in _sentences(_QUOTED_SPEECH.sub(" ", text))
        if len(sentence) <= _LONGEST_SENTENCE
        for stance in _stances(_as_user(sentence, names))
        for topic, strength in _topics(stance)
    ]


def requested_wishes(instruction: str) -> list[Wish]:
    """In a request, whatever is named is wanted unless it is refused."""
    wishes: list[Wish] = []
    for sentence in _sentences(instruction):
        strength, clauses = FOR, _clauses(sentence)
        for index, (joint, clause) in enumerate(clauses):
            if wishes and vocabulary.NOT_NOW.match(clause):
                wishes[-1] = wishes[-1]._replace(strength=AGAINST)
            if joint != "," or not _goes_on_listing(clauses[index : index + _LONGEST_LIST]):
                strength = FOR
            verdict = _verdict(clause)
            parts = [verdict[:2]] if verdict else list(_turns(clause, strength))
            for part, strength in parts:
                topics = (vocabulary.EITHER if strength == FOR else vocabulary.LIST_JOINT).split(
                    part
                )
                wishes += [
                    Wish(topic.strip(_MARKS), strength, sentence)
                    for topic in topics
                    if _names_a_thing(topic)
                ]
    return wishes


def _sentences(text: str) -> list[str]:
    return [" ".join(sentence.split()) for sentence in sentences(text.replace("’", "'"))]


def _as_user(sentence: str, names: Collection[str]) -> str:
    for name in names:
        sentence = re.sub(rf"^{re.escape(name)}\b", "user", sentence)
    return sentence


def _clauses(sentence: str) -> list[tuple[str, str]]:
    """Each clause with the word or mark that joins it to the one before."""
    parts = ["", *vocabulary.CLAUSE_END.split(sentence)]
    pairs = zip(parts[::2], parts[1::2], strict=True)
    return [(joint.lower(), clause.strip()) for joint, clause in pairs if clause.strip()]


def _stances(sentence: str) -> Iterator[_Stance]:
    clauses = _clauses(sentence)
    if sentence.endswith(("?", "？")):
        clauses = clauses[:-1]
    # Whether a verb with no subject is the speaker's, as in "Love westerns".
    speaking = True
    last: _Stance | None = None
    for joint, clause in clauses:
        found, speaking = _clause_stances(clause, speaking)
        goes_on = vocabulary.CONTRAST.match(clause) or (joint in (",", "、") and _is_listed(clause))
        if not found and last and goes_on:
            found = [last._replace(about=clause)]
        elif not found and vocabulary.OTHERS.match(clause):
            speaking = False
        elif found and last and vocabulary.THE_ITEM.fullmatch(found[0].about):
            found[0] = found[0]._replace(about=last.about)
        yield from found
        last = found[-1] if found else None


def _clause_stances(clause: str, speaking: bool) -> tuple[list[_Stance], bool]:
    """What a clause says of the speaker's taste, and whether they are still its subject."""
    if (ban := vocabulary.BAN.search(clause)) and vocabulary.OPENERS.fullmatch(
        clause[: ban.start()]
    ):
        return [_Stance(clause[ban.end() :], AGAINST)], speaking
    found: list[_Stance] = []
    start, open_ended = 0, False
    for cue in vocabulary.CUE.finditer(clause):
        before = clause[start : cue.start()]
        between = vocabulary.AUXILIARIES.search(before)
        subject = before[: between.start() if between else None].rstrip()
        joined = re.search(r"\b(?:and|or)$", subject, re.I) if start else None
        if open_ended and not joined:
            continue  # Part of the topic: "I enjoy films like Alien".
        if open_ended and joined:
            found[-1] = found[-1]._replace(about=before[: joined.start()])
        if not joined:
            speaking = _is_speaker(subject, cue, speaking and not start)
        strength = _strength(cue, before[len(subject) :]) if speaking else None
        start, open_ended = cue.end(), False
        if strength is not None:
            stances = _after_cue(cue, strength)
            if strength > 0 and not cue.start() and cue.lastgroup == "like":
                stances = [stance._replace(offhand=True) for stance in stances]  # "Enjoy the trip!"
            found, open_ended = found + stances, bool(stances)
    if not found and not vocabulary.UNCLAIMED.search(clause) and (verdict := _verdict(clause)):
        found.append(verdict)
    return found, speaking


def _after_cue(cue: re.Match[str], strength: float) -> list[_Stance]:
    about = cue.string[cue.end() :]
    if vocabulary.OTHER_ERRAND.match(about):
        return []
    if strength <= 0:
        return [_Stance(about, strength)]
    if waning := vocabulary.WANING.search(about):
        return [_Stance(about[: waning.start()], _COOLED)]
    prefers = cue.group().lower().startswith("prefer")
    liked, *others = (vocabulary.PREFERRED_TO if prefers else vocabulary.COMPARISON).split(about, 1)
    if others and not liked.strip():
        return [_Stance(others[0], strength)]  # "Nothing I love more than westerns".
    cooled = [_Stance(other, _COOLED) for other in others]
    return [*cooled, _Stance(liked, strength, passing=cue.lastgroup == "want")]


def _is_speaker(subject: str, cue: re.Match[str], implied: bool) -> bool:
    if vocabulary.UNCLAIMED.search(subject):
        return False
    if (cue.lastgroup or "").startswith(("abroad", "wide")):
        return True
    if own := vocabulary.SELF.search(subject):
        return (own["owns"] is not None) == (cue.lastgroup == "favourite")
    # With no subject, "like" is a comparison and "into" a direction.
    unclear = cue.string[: cue.end()].lower() in ("like", "into")
    return implied and not unclear and bool(vocabulary.OPENERS.fullmatch(subject))


def _strength(cue: re.Match[str], auxiliaries: str) -> float | None:
    kind, denied = cue.lastgroup or "", bool(vocabulary.DENIAL.search(auxiliaries))
    if kind == "habit":
        is_past = re.search(r"\b(?:did|ha[sd]|have)|'ve", auxiliaries, re.I)
        return AGAINST if denied and not is_past else None
    formerly = bool(vocabulary.FORMERLY.search(auxiliaries))
    if kind.endswith("dislike"):
        return INDIFFERENT if denied or formerly else AGAINST
    if formerly:
        return INDIFFERENT if denied else _COOLED
    return AGAINST if denied else FOR


def _verdict(clause: str) -> _Stance | None:
    """Of the form "horror isn't my thing"."""
    found = vocabulary.VERDICT.match(clause)
    if not found or vocabulary.TURN.search(found["topic"]):
        return None
    topic = re.sub(r"^i (?:think|find|feel)\b", "", found["topic"], flags=re.I)
    if re.search(r"\b(?:that|which|who)$", topic, re.I):
        return None
    if vocabulary.DENIAL.search(found["how"] or ""):
        return _Stance(topic, AGAINST if found["good"] else INDIFFERENT, offhand=True)
    return _Stance(topic, FOR if found["good"] else AGAINST, offhand=True)


def _topics(stance: _Stance) -> Iterator[tuple[str, float]]:
    about, *exceptions = vocabulary.CONTRAST.split(vocabulary.TOPIC_END.split(stance.about)[0])
    if not exceptions and vocabulary.THE_ITEM.fullmatch(about):
        yield "", stance.strength
    opposite = AGAINST if stance.strength > 0 else INDIFFERENT
    for part, strength in [(about, stance.strength), *((e, opposite) for e in exceptions)]:
        for topic in vocabulary.LIST_JOINT.split(f" {part}"):
            is_short = len(topic.split()) <= _LONGEST_TOPIC_WORDS
            if is_short and _names_a_thing(topic) and not _is_personal(topic):
                yield topic.strip(_MARKS), strength


def _is_personal(topic: str) -> bool:
    """A capital marks a title, as in "My Fair Lady"."""
    return any(found.group().islower() for found in vocabulary.PERSONAL.finditer(topic))


def _turns(clause: str, strength: float) -> Iterator[tuple[str, float]]:
    """The parts of a request's clause, cut wherever it turns from wanting to refusing or back."""
    start = 0
    for turn in vocabulary.TURN.finditer(clause):
        part, after = clause[start : turn.start()], clause[turn.end() :]
        if turn.start() and turn.group().istitle() and re.match(r" [A-Z]", after):
            continue  # A title: "like No Country for Old Men".
        yield part, strength
        if turn["indifferent"]:
            strength = INDIFFERENT
        elif turn.lastgroup:
            strength = AGAINST
        elif _names_a_thing(part):
            strength = FOR  # Otherwise the refusal still holds: "don't give me something sad".
        start = turn.end()
    yield clause[start:], strength


def _goes_on_listing(clauses: list[tuple[str, str]]) -> bool:
    """A refusal covers all of "no horror, war or crime", but half of "no horror, funny"."""
    for joint, clause in clauses:
        if joint != "," or not _is_listed(clause):
            return False
        if re.search(r"\b(?:n?or|and)\b", clause, re.I):
            return True
    return False


def _is_listed(clause: str) -> bool:
    pieces = vocabulary.LIST_JOINT.split(clause)
    is_short = all(len(piece.split()) <= _LONGEST_LISTED_WORDS for piece in pieces)
    has_verb = vocabulary.HAS_VERB.search(clause) or vocabulary.CUE.search(clause)
    starts_anew = vocabulary.NEW_THOUGHT.match(clause) or vocabulary.TURN.match(clause)
    return is_short and not has_verb and not starts_anew


def _names_a_thing(topic: str) -> bool:
    return any(token not in STOP_WORDS for token in tokens(vocabulary.FILLER.sub(" ", topic)))

"""Answering with no model: the evidence's own words."""

from collections.abc import Sequence
from dataclasses import replace

from memorist.domain.results import Answer, Hit
from memorist.retrieval.evidence.extractive import Choice, best_quote, short_quote
from memorist.retrieval.evidence.lines import day_of, is_record, place_of
from memorist.services import Services
from memorist.workflows.answer.evidence import marks_in, supports
from memorist.workflows.answer.state import AnswerState, choice_in
from memorist.workflows.common.state import Json
from memorist.workflows.recall.memories import plain_id

DO_NOT_KNOW = "I don't know: nothing in memory answers that."
# The least cosine of two statements that may give the same thing two values.
_SAME_MATTER, _MOST_UPDATES = 0.3, 2


def quote_evidence(state: AnswerState, services: Services) -> Json:
    """Answer with a list's matches, a place, or the best hit and what may have outdated it."""
    if not state["answer"]["abstained"]:
        # The responder failed in a later round, and its earlier answer is better than a quote.
        return {}
    answer = _quoted(state, services) or Answer(text=DO_NOT_KNOW, abstained=True)
    return {"answer": answer.model_dump(mode="json"), "cited_claim": None}


def listed_ids(hits: Sequence[Hit]) -> str:
    """The text of an answer to a question that asks for the records themselves."""
    return ", ".join(plain_id(hit.id) for hit in hits)


def _quoted(state: AnswerState, services: Services) -> Answer | None:
    choice, question, languages = choice_in(state, services), state["question"], services.languages
    if matches := choice.matches() if choice.wants.many else []:
        quotes = dict.fromkeys(short_quote(hit.text, question, languages) for hit in matches)
        text = listed_ids(matches) if choice.wants.ids else "\n".join(quotes)
        return Answer(text=text, citations=matches)
    choice = replace(choice, hits=choice.hits[: len(state["relevance"])])
    candidates = choice.candidates(
        state["relevance"], lambda text, query: supports([text], [query], services)[0]
    )
    if choice.wants.ids or not candidates:
        return None
    best = best_quote(
        candidates,
        marks_in(state),
        lambda texts: supports(texts, state["question_variants"], services),
        languages,
    )
    # As a hit of this search it has its score.
    cited = next((hit for hit in choice.hits if hit.id == best.hit.id), best.hit)
    text, place = short_quote(best.text, question, languages), place_of(cited, choice.fields)
    if place and (not text or (choice.wants.place and cited.kind in ("photo", "video"))):
        text = place
    elif place and choice.wants.place and place not in text:
        text = f"{text} ({place})"
    meant = choice.meant_in(cited) if cited in choice.hits else []
    explaining = [h for h in choice.hits if h != cited and any(r.hit_id == h.id for r in meant)]
    others = [hit for hit in candidates if hit not in explaining]
    if later := _possible_updates(cited, others, choice, services):
        told = [(hit, short_quote(hit.text, question, languages)) for hit in later]
        text = "\n".join(f"[{day_of(hit)}] {said}" for hit, said in (*told, (cited, text)))
    return Answer(text=text or plain_id(cited.id), citations=[*later, cited, *explaining])


def _possible_updates(
    best: Hit, others: Sequence[Hit], choice: Choice, services: Services
) -> list[Hit]:
    """Return what the same speaker said later on the same matter, the latest first.

    Only a model could tell whether it changes the answer, so the reader is shown both.
    """
    asks_for_the_past = choice.wants.first or choice.anchors.periods
    defines = any(referent.hit_id == best.id for referent in choice.referents)
    if is_record(best) or not best.time_known or asks_for_the_past or defines:
        return []
    later = {
        hit.id: hit
        for hit in others
        if hit.time_known
        and hit.at > best.at
        and not (hit.superseded or is_record(hit) or set(hit.source_ids) & set(best.source_ids))
        and (hit.speaker or "user") == (best.speaker or "user")
    }
    if not later:
        return []
    texts = [best.text, *(hit.text for hit in later.values())]
    # All that is said of one person is alike by their name.
    for name in (*(n.text for n in choice.anchors.names), *(r.name for r in choice.referents)):
        texts = [text.replace(name, "") for text in texts]
    own, *vectors = services.vectors(texts)
    close = [hit for hit, v in zip(later.values(), vectors, strict=True) if v @ own >= _SAME_MATTER]
    return sorted(close, key=lambda hit: hit.at, reverse=True)[:_MOST_UPDATES]

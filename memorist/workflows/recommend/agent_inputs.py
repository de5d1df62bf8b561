"""What the synthesizer and the recommender are shown: the user's own memories, and the items."""

from collections.abc import Iterable, Sequence
from datetime import date

import numpy as np

from memorist.agents.recommender import TOP_SCORE, Candidate, Shortlist
from memorist.agents.synthesizer import Synthesis
from memorist.domain.results import Hit, Recommendation
from memorist.domain.sources import INTERACTION, MESSAGE
from memorist.retrieval.evidence.lines import UNDATED, day_of, excerpt
from memorist.retrieval.filters import Filters, SearchScope
from memorist.retrieval.hits import source_hit
from memorist.services import Services
from memorist.stores.indexes.search_cache import NONE
from memorist.stores.view import View, best
from memorist.workflows.common.agent_node import NO_TASK, set_agent_task
from memorist.workflows.common.state import Json
from memorist.workflows.common.synthesis import Line, linked_notes, synthesis_task
from memorist.workflows.recommend.recall import dumped
from memorist.workflows.recommend.state import (
    RecommendState,
    hits_of,
    horizon_in,
    recommendations_of,
)

BATCH, MOST_JUDGED = 20, 60
_LATEST_INTERACTIONS, _HITS_FOR_A_CANDIDATE, _LEAST_TO_SYNTHESIZE = 10, 2, 3
_MEMORY_TOKENS, _DESCRIPTION_TOKENS, _TITLE_TOKENS, _TAGS, _TAG_CHARS = 80, 50, 40, 8, 40
_TASTE = "What does the user like, dislike and want now?"
_LABELS = {"taste": "inferred", "item": "about an item"}


def gather_evidence(state: RecommendState, services: Services) -> Json:
    """Write the hits and latest interactions as lines, and pick linked notes to condense.

    The latest interactions are always shown, so that no interest hangs on the search.
    """
    owner, hits = services.owner(state), hits_of([*state["hits"], *state["linked_hits"]])
    synthesizes = (
        "synthesizer" in services.chats
        and "link_retrieval" not in services.settings.ablations
        and services.policy(owner).synthesis_notes > 0
    )
    with services.store.read(owner) as view:
        reach = SearchScope.of(view, Filters(as_of=horizon_in(state)))
        latest = _latest_interactions(view, reach)
        notes, links = (
            linked_notes(view, reach, hits, _LEAST_TO_SYNTHESIZE) if synthesizes else ([], [])
        )
    lines = _lines([*latest, *hits], [], state, services)
    update = {"shared_lines": dumped(lines), "notes_to_condense": dumped(notes)}
    if not notes:
        return update | NO_TASK
    question = f"{_TASTE} {state['request']}".strip()
    return update | set_agent_task(synthesis_task(question, notes, links, services.languages))


def use_synthesis(state: RecommendState, services: Services) -> Json:
    """Replace notes by the summaries that cite them. A search hit that none cites stays."""
    notes, pieces = hits_of(state["notes_to_condense"]), []
    for piece in Synthesis.model_validate(state["reply"]).evidence:
        cited = [notes[number - 1] for number in dict.fromkeys(piece.notes)]
        label = _label(cited[0]) if len({note.kind for note in cited}) == 1 else "notes"
        day = max(note.at for note in cited).date()
        pieces.append(Line(text=f"{day} {label}: {piece.text}", hits=cited))
    if not pieces:
        return {}
    gone = {hit.id for piece in pieces for hit in piece.hits} | {
        h["id"] for h in state["linked_hits"]
    }
    kept = [line for line in state["shared_lines"] if line["hits"][0]["id"] not in gone]
    return {"shared_lines": [*kept, *dumped(pieces)]}


def prepare_recommender(state: RecommendState, services: Services) -> Json:
    """Give the recommender the next batch, with the memories found for each candidate."""
    batch = next_batch(state)
    lines = [Line.model_validate(line) for line in state["shared_lines"]]
    evidence = (hit for each in batch for hit in each.evidence[:_HITS_FOR_A_CANDIDATE])
    lines += _lines(evidence, lines, state, services)
    lines.sort(key=lambda line: max(hit.at for hit in line.hits))
    items = services.store.activity().catalogue.read(each.item_id for each in batch)
    request, languages = state["request"], services.languages
    candidates = [
        Candidate(
            title=excerpt(item.title, request, _TITLE_TOKENS, languages),
            tags=[tag[:_TAG_CHARS] for tag in item.tags[:_TAGS]],
            description=excerpt(item.description, request, _DESCRIPTION_TOKENS, languages),
            prior=grade(each),
        )
        for each, item in zip(batch, items.values(), strict=True)
    ]
    memories, today = [line.text for line in lines], date.fromisoformat(state["today"])
    task = Shortlist(candidates=candidates, memories=memories, request=request, today=today)
    return set_agent_task(task) | {"batch_lines": dumped(lines)}


def shortlisted(wanted: int) -> int:
    """How many of the prior's best the recommender scores: enough to change who is returned."""
    return min(max(2 * wanted, BATCH), MOST_JUDGED)


def next_batch(state: RecommendState) -> list[Recommendation]:
    """Return the next candidates to score; none once the shortlist is done."""
    waiting = state["prior"][len(state["scored"]) : shortlisted(state["count"])]
    return recommendations_of(waiting[:BATCH])


def grade(recommendation: Recommendation) -> int:
    """The prior's score on the recommender's scale."""
    return round(recommendation.score * TOP_SCORE)


def _latest_interactions(view: View, reach: SearchScope) -> list[Hit]:
    cache = view.cache
    is_interaction = cache.units["kind"] == cache.kinds.get(INTERACTION, NONE)
    units = np.flatnonzero(reach.visible_sources & is_interaction)[::-1]
    latest = units[best(cache.units["time"][units], _LATEST_INTERACTIONS)][::-1]
    ids = [cache.ids[unit] for unit in latest]
    sources = view.ledger.sources(ids)
    return [source_hit(sources[id]) for id in ids]


def _lines(
    hits: Iterable[Hit], shown: Sequence[Line], state: RecommendState, services: Services
) -> list[Line]:
    """A line for each hit that is not shown yet."""
    known = {hit.id for line in shown for hit in line.hits}
    new = {hit.id: hit for hit in hits if hit.id not in known}
    lines = []
    for hit in new.values():
        text = excerpt(hit.text, state["request"], _MEMORY_TOKENS, services.languages)
        label = _label(hit)
        if hit.kind == INTERACTION:
            label = _action_label(hit, services.settings.top_rating)
            title = excerpt(hit.title or "", "", _TITLE_TOKENS, services.languages)
            text = title if hit.text == hit.title else f"{title}; wrote: {text}"
        lines.append(Line(text=f"{day_of(hit) or UNDATED} {label}: {text}", hits=[hit]))
    return lines


def _label(hit: Hit) -> str:
    if hit.layer == "note":
        return _LABELS.get(hit.kind, "note")
    if hit.kind == MESSAGE:
        return "said" if hit.speaker in (None, "user") else f"{hit.speaker} said"
    return hit.kind


def _action_label(hit: Hit, top_rating: float) -> str:
    action, rating = hit.metadata.get("action"), hit.metadata.get("rating")
    if not isinstance(rating, int | float):
        return str(action or "chose")
    rated = f"rated {rating:g} of {top_rating:g}"
    return rated if action in (None, "rate", "rated") else f"{action}, {rated}"

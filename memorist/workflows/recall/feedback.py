"""Teaching a user's reranker, from feedback and from what the responder cited."""

import warnings
from collections.abc import Collection, Mapping
from typing import Any, cast

import numpy as np

from memorist.domain.arrays import Floats
from memorist.domain.checks import Owner, digest, read_flag, read_ids, read_text
from memorist.domain.errors import InvalidInputError, MemoristError, NotFoundError, StoreError
from memorist.domain.inputs.messages import Incoming
from memorist.domain.sources import Source
from memorist.domain.times import now
from memorist.domain.tuning import TuningQuestion
from memorist.retrieval.filters import LATEST
from memorist.retrieval.ranking import reranker as reranking
from memorist.retrieval.ranking.fusion import Scores
from memorist.retrieval.ranking.reranker import Choices, Reranker
from memorist.retrieval.search import Search
from memorist.services import Services
from memorist.stores.indexes.search_cache import SearchCache
from memorist.stores.ledger import learning
from memorist.workflows.common.builder import Graph
from memorist.workflows.recall.state import HITS_ONLY, RecallState
from memorist.workflows.recall.steps import open_search, scores_of
from memorist.writes.sources.commit import clean

_REMEMBERED_QUERIES = 200
_ATTEMPTS = 3
# Each costs a search, which `forget` waits for.
_MOST_REPLAYED = 500


def feedback(
    services: Services,
    recall: Graph,
    owner: Owner,
    query: object,
    useful: object,
    useless: object,
    inferred: object = False,
) -> None:
    """Teach the reranker which hits helped with a query. Unless `inferred`, log that as a key."""
    settings = services.settings
    text = read_text(query, "query", settings, "max_query_bytes").strip()
    good, bad = read_ids(useful, "useful", settings), read_ids(useless, "useless", settings)
    if not text:
        raise InvalidInputError("query is empty. Give the query that the feedback is about.")
    if not good and not bad:
        raise InvalidInputError("The feedback names nothing. Give ids as useful or useless.")
    if both := [id for id in good if id in bad]:
        raise InvalidInputError(f"{both[0]!r} is both useful and useless. Give it as one of them.")
    rewards = _rewards(good, bad)
    is_told = not read_flag(inferred, "inferred")
    kept = redact_query(services, text) if is_told else ""
    entry = learning.Feedback(query=kept, useful=good, useless=bad) if kept else None
    _learn(services, recall, owner, {"query": text}, rewards, entry, must_exist=is_told)


def learn_from_citations(
    services: Services,
    recall: Graph,
    owner: Owner,
    query: str,
    shown_ids: Collection[str],
    cited_ids: Collection[str],
    filters: Mapping[str, Any],
    *,
    by_search: bool = False,
) -> None:
    """Reward the hits that an answer cited, and penalise the others that it was shown.

    `filters` are recall's arguments. If they were found only `by_search`, the query becomes a key
    to them. A failure is a warning, since the answer is sound and has been paid for.
    """
    if not cited_ids or services.on_trial:
        return
    rewards = _rewards(cited_ids, shown_ids)
    try:
        kept = redact_query(services, query) if by_search else ""
        key = learning.Feedback(query=kept, useful=list(cited_ids), useless=[], by_search=True)
        _learn(
            services,
            recall,
            owner,
            {**filters, "query": query},
            rewards,
            key if kept else None,
            must_exist=False,
        )
    except MemoristError as error:
        message = f"The reranker learnt nothing from this answer. {error}"
        warnings.warn(message, RuntimeWarning, stacklevel=2)


def reset(services: Services, owner: Owner) -> None:
    """Drop what the reranker has learnt. The log of feedback stays, for `tune`."""
    with services.store.write(owner, create=False) as ledger:
        learning.reset(ledger)


def rebuild(services: Services, recall: Graph, owner: Owner) -> None:
    """Teach a new reranker the latest logged feedback, if a forget has taken the user's own."""
    policy = services.policy(owner)
    with services.store.rows(owner) as ledger:
        if not learning.needs_rebuild(ledger):
            return
        entries, read_at = [e for e in learning.read_log(ledger) if not e.undone], ledger.scope
    reranker: Reranker | None = None
    seen: list[str] = []
    for entry in entries[-_MOST_REPLAYED:]:
        state = _final_state(recall, {"query": entry.query, **owner._asdict()})
        with open_search(state, services) as search:
            lesson = _lesson(
                search, scores_of(state, search), _rewards(entry.useful, entry.useless)
            )
            asked = _digest_query(services, search)
        if lesson:
            reranker, seen = _teach(reranker, seen, asked, *lesson)
    with services.store.write(owner, create=False) as ledger:
        # After another forget, this one may hold a trace of what that took.
        is_same = (ledger.scope.key, ledger.scope.epoch) == (read_at.key, read_at.epoch)
        if is_same and learning.needs_rebuild(ledger):
            learning.drop_reranker(ledger)
            if reranker:
                reranking.keep(ledger, policy, reranker, seen)


def logged_questions(services: Services, owner: Owner) -> list[TuningQuestion]:
    """One for each query, with the sources behind what was last said to be useful for it."""
    verdicts: dict[str, dict[str, bool]] = {}
    with services.store.read(owner) as view:
        for entry in (one for one in learning.read_log(view.ledger) if not one.by_search):
            said = dict.fromkeys(entry.useless, False) | dict.fromkeys(entry.useful, True)
            verdicts.setdefault(entry.query, {}).update(said)
        evidence = {
            query: _sources_behind(view.cache, [id for id in said if said[id]])
            for query, said in verdicts.items()
        }
    return [
        TuningQuestion(
            question=query, evidence=ids, user_id=owner.user_id, namespace=owner.namespace
        )
        for query, ids in evidence.items()
        if ids
    ]


def _learn(
    services: Services,
    recall: Graph,
    owner: Owner,
    arguments: Mapping[str, Any],
    rewards: Mapping[str, int],
    entry: learning.Feedback | None,
    *,
    must_exist: bool,
) -> None:
    """Update the weights, read and written in one transaction so that no update is lost."""
    policy = services.policy(owner)
    for _ in range(_ATTEMPTS):
        rebuild(services, recall, owner)
        state = _final_state(recall, {**arguments, **owner._asdict()})
        with open_search(state, services) as search:
            scores = scores_of(state, search)
            unknown = [id for id in rewards if _unit(search.cache, id, LATEST) is None]
            if unknown and must_exist:
                raise NotFoundError(
                    f"This user has no source or note {unknown[0]!r}. Give the ids of hits, with "
                    "the user_id and namespace that found them."
                )
            cache, lesson = search.cache, _lesson(search, scores, rewards)
            asked = _digest_query(services, search)
        with services.store.write(owner, create=False) as ledger:
            # A forget in between must not be followed by a trace of what it took.
            if not cache.follows(ledger.scope) or learning.needs_rebuild(ledger):
                continue
            if entry:
                learning.log(ledger, entry)
            if lesson:
                reranker, seen = reranking.restore(ledger, policy)
                reranking.keep(ledger, policy, *_teach(reranker, seen, asked, *lesson))
            return
    raise StoreError("This user's memory kept changing, so nothing was learnt. Send it again.")


def _final_state(recall: Graph, arguments: Mapping[str, Any]) -> RecallState:
    """Run the recall graph, and return its whole state, from which the scores follow."""
    state = recall.invoke(
        arguments,
        context=HITS_ONLY,
        output_keys=list(RecallState.__annotations__),
    )
    return cast(RecallState, state)


def _lesson(
    search: Search, scores: Scores, rewards: Mapping[str, int]
) -> tuple[Choices, Floats] | None:
    """None if nothing that was judged is among the candidates, which are all it can reorder."""
    scores = scores.among(search.reach.eligible[scores.units])
    by_unit = {_unit(search.cache, id, search.filters.as_of): r for id, r in rewards.items()}
    by_row = np.array([by_unit.get(unit, 0) for unit in scores.units.tolist()], np.float64)
    return (reranking.choices_of(search, scores), by_row) if by_row.any() else None


def _rewards(useful: Collection[str], useless: Collection[str]) -> dict[str, int]:
    return dict.fromkeys(useless, -1) | dict.fromkeys(useful, 1)


def _digest_query(services: Services, search: Search) -> str:
    return digest(services.store.secret, search.question.text.casefold(), size=4)


def _teach(
    reranker: Reranker | None, seen: list[str], asked: str, choices: Choices, rewards: Floats
) -> tuple[Reranker, list[str]]:
    """Return the reranker after one more lesson, and the digests of the queries that it knows."""
    reranker = reranker or Reranker.untrained(choices.signals.shape[1], len(choices.query))
    # Doing well on a query that it was taught proves nothing.
    if asked not in seen:
        reranker, seen = reranker.tested(choices, rewards), [*seen, asked][-_REMEMBERED_QUERIES:]
    return reranker.taught(choices, rewards, np.random.default_rng(reranker.updates)), seen


def redact_query(services: Services, query: str) -> str:
    """A query is the user's text too, so it is stored only as `redact` leaves it."""
    source = Source(id="feedback", recorded_at=now(), role="user", text=query)
    kept, _ = clean([Incoming(source)], services)
    return kept[0].source.text if kept else ""


def _unit(cache: SearchCache, id: str, as_of: int) -> int | None:
    return cache.source_unit[id] if id in cache.source_unit else cache.resolve(id, as_of)


def _sources_behind(cache: SearchCache, ids: list[str]) -> list[str]:
    units = [unit for id in ids if (unit := _unit(cache, id, LATEST)) is not None]
    behind = (s for u in units for s in (cache.cited(u) if u in cache.outlines else [u]))
    return [cache.ids[source] for source in dict.fromkeys(behind)]

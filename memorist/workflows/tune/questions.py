"""The tune graph's first steps: questions that are given, were logged, or are written now."""

import secrets
from collections.abc import Sequence
from itertools import zip_longest

from pydantic import TypeAdapter, ValidationError

from memorist.agents.questioner import Excerpt, Excerpts, Quiz, usable
from memorist.domain import checks
from memorist.domain.checks import Owner
from memorist.domain.errors import InvalidInputError, explain
from memorist.domain.results import Usage
from memorist.domain.tuning import DEFAULT_ROUNDS, TuningQuestion
from memorist.services import Services
from memorist.stores.ledger.sources import source_ids, source_keys
from memorist.text.terms import tokens
from memorist.workflows.common.agent_node import NO_TASK, set_agent_task
from memorist.workflows.common.state import Json
from memorist.workflows.recall.feedback import logged_questions
from memorist.workflows.tune import state as tune_runs
from memorist.workflows.tune.holdout import LEAST_QUESTIONS
from memorist.workflows.tune.state import SourceBatch, TuneState, can_ask, owner_of, questions_in

_QUESTIONS = TypeAdapter(list[TuningQuestion])
_MOST_WRITTEN = 120
_SOURCES_FOR_A_CALL = 8
_MOST_TASKS = 30
_EXCERPT_CHARS = 600
_LEAST_TOKENS = 4
_MOST_FAULTS = 3
_IDS_NAMED = 5


def gather_questions(state: TuneState, services: Services) -> Json:
    """Take the given questions, or else logged ones. If those are few, list sources to read."""
    settings, given, rounds = services.settings, state.get("questions"), state.get("rounds")
    target = None if state.get("user_id") is None else services.owner(state)
    if state.get("max_calls") is not None:
        checks.read_count(state["max_calls"], "max_calls", 0)
    rounds = DEFAULT_ROUNDS if rounds is None else checks.read_count(rounds, "rounds")
    origin, unread = "given", []
    if given is not None:
        space = state.get("namespace")
        listed = enumerate(checks.read_batch(given, "questions", settings), 1)
        questions = [_read(one, number, target, space, services) for number, one in listed]
        owners = sorted({question.owner for question in questions})
        _check_evidence(questions, services)
    else:
        space = checks.read_optional_id(state.get("namespace"), "namespace", settings)
        everyone = (o for o in services.store.owners() if space in (None, o.namespace))
        owners = [target] if target else list(everyone)
        origin, questions = "feedback", [q for o in owners for q in logged_questions(services, o)]
        if len(questions) < LEAST_QUESTIONS and "questioner" in services.chats:
            origin = "written"
            written = [q for owner in owners for q in _written_before(state, services, owner)]
            questions += written
            is_under_way = written and tune_runs.load(state, services, target, tune_runs.RUN)
            unread = [] if is_under_way else _unread(services, owners, written)
    return NO_TASK | {
        # A Studio thread keeps its state, and the next run must not read this one's input.
        "questions": None,
        "scorer_id": secrets.token_hex(8),
        "target": target and target._asdict(),
        "user_epochs": tune_runs.epochs_now(services, owners),
        "rounds": rounds,
        "origin": origin,
        "question_set": [question.model_dump() for question in questions],
        "unread_batches": unread,
        "usage": Usage().model_dump(),
        **{"lost_calls": 0, "faults": [], "stop_reason": "", "run": None, "resumed": False},
    }


def next_excerpts(state: TuneState, services: Services) -> Json:
    """Give the questioner the next batch of one user's sources, if more questions are wanted.

    Once there are enough for a verdict, it spends at most half of the budget.
    """
    count = len(state["question_set"])
    reserve = (state.get("max_calls") or 0) / 2 if count >= LEAST_QUESTIONS else 0
    goes_on = count < _MOST_WRITTEN and len(state["faults"]) < _MOST_FAULTS
    unread = (
        state["unread_batches"]
        if goes_on and can_ask("questioner", state, services, reserve)
        else []
    )
    for taken, batch in enumerate(unread, 1):
        owner, ids = owner_of(batch), batch["source_ids"]
        with services.store.rows(owner) as ledger:
            sources = ledger.sources(ids)
        records = [
            Excerpt(
                source_id=id,
                text=source.content[:_EXCERPT_CHARS],
                author=source.author,
                day=source.at.date().isoformat() if source.at else "undated",
            )
            for id in ids
            if (source := sources.get(id)) and len(tokens(source.content)) >= _LEAST_TOKENS
        ]
        if records:
            whose = owner._asdict()
            return (
                set_agent_task(Excerpts(records=records))
                | whose
                | {"unread_batches": unread[taken:]}
            )
    return NO_TASK | {"unread_batches": []}


def keep_questions(state: TuneState, services: Services) -> Json:
    """Add the questioner's usable questions, and save them for a resumed run."""
    task, owner = Excerpts.model_validate(state["task"]), services.owner(state)
    fresh = [
        TuningQuestion(
            question=written.question.strip(),
            evidence=[task.records[written.record - 1].source_id],
            answer=written.answer.strip(),
            **owner._asdict(),
        )
        for written in usable(task, Quiz.model_validate(state["reply"]))
    ]
    body = _QUESTIONS.dump_json(_written_before(state, services, owner) + fresh).decode()
    tune_runs.save(state, services, owner, tune_runs.WRITTEN_QUESTIONS, body)
    return {"question_set": state["question_set"] + [question.model_dump() for question in fresh]}


def too_few(state: TuneState, services: Services) -> str:
    """Return why there are too few distinct questions, or an empty string if there are enough."""
    distinct = {" ".join(one.question.casefold().split()) for one in questions_in(state)}
    if len(distinct) >= LEAST_QUESTIONS:
        return ""
    remedy = {
        "given": "Add questions, each with its evidence or its answer.",
        "feedback": "Give questions, log more feedback, or name a model to write them.",
        "written": "Give questions, store more sources, or raise max_calls.",
    }[state["origin"]]
    return (
        f"Too few questions for a verdict: there are {len(distinct)} different ones, and tuning "
        f"needs {LEAST_QUESTIONS}, so {LEAST_QUESTIONS - len(distinct)} more. {remedy}"
    )


def _read(
    given: object, number: int, target: Owner | None, namespace: str | None, services: Services
) -> TuningQuestion:
    whose = target._asdict() if target else {"namespace": namespace} if namespace else {}
    try:
        question = TuningQuestion.model_validate(
            whose | given if isinstance(given, dict) else given
        )
    except ValidationError as error:
        raise InvalidInputError(
            f"Question {number} cannot be read ({explain(error)}). Give `question`, `evidence` or "
            "`answer`, and a `user_id` there or for the whole run."
        ) from None
    settings = services.settings
    owner = checks.read_owner(question.user_id, question.namespace, settings)
    text = checks.read_text(question.question, f"question {number}", settings, "max_query_bytes")
    if target and owner != target:
        raise InvalidInputError(
            f"Question {number} is another user's or namespace's. Remove it, or name no user, "
            "which tunes the global policy."
        )
    answer = checks.encodable(question.answer or "").strip() or None
    if not text.strip() or not (question.evidence or answer):
        raise InvalidInputError(f"Question {number} needs a text, and `evidence` or an `answer`.")
    evidence = checks.read_ids(question.evidence, f"question {number}'s evidence", settings)
    return question.model_copy(update={"question": text, "answer": answer, "evidence": evidence})


def _check_evidence(questions: Sequence[TuningQuestion], services: Services) -> None:
    for owner in sorted({question.owner for question in questions}):
        ids = dict.fromkeys(id for q in questions if q.owner == owner for id in q.evidence)
        with services.store.rows(owner) as ledger:
            known = source_keys(ledger, ids)
        if missing := [id for id in ids if id not in known]:
            more = f" and {len(missing) - _IDS_NAMED} more" if len(missing) > _IDS_NAMED else ""
            raise InvalidInputError(
                f"The evidence {', '.join(map(repr, missing[:_IDS_NAMED]))}{more} is not among the "
                f"sources of user {owner.user_id!r} in namespace {owner.namespace!r}. Correct or "
                "remove those ids, or store the sources first."
            )


def _written_before(state: TuneState, services: Services, owner: Owner) -> list[TuningQuestion]:
    body = tune_runs.load(state, services, owner, tune_runs.WRITTEN_QUESTIONS)
    return _QUESTIONS.validate_json(body) if body else []


def _unread(
    services: Services, owners: list[Owner], written: list[TuningQuestion]
) -> list[SourceBatch]:
    """A fixed shuffle of each user's sources, less the batches that an earlier run got through."""
    turns = []
    for owner in owners:
        with services.store.rows(owner) as ledger:
            ids = sorted(source_ids(ledger), key=checks.digest)
        done = {id for question in written if question.owner == owner for id in question.evidence}
        starts = range(0, len(ids), _SOURCES_FOR_A_CALL)[:_MOST_TASKS]
        batches = (ids[start : start + _SOURCES_FOR_A_CALL] for start in starts)
        turns.append(
            [
                SourceBatch(user_id=owner.user_id, namespace=owner.namespace, source_ids=batch)
                for batch in batches
                if done.isdisjoint(batch)
            ]
        )
    return [task for turn in zip_longest(*turns) for task in turn if task][:_MOST_TASKS]

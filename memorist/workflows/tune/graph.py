"""The tune graph: change the policy round by round, and promote it only if it wins unseen."""

from collections.abc import Callable, Sequence
from statistics import fmean

from langgraph.graph import END, START, StateGraph

from memorist.agents.diagnoser import Diagnoser, described, differences
from memorist.agents.meta_analyzer import MetaAnalyzer
from memorist.agents.questioner import Questioner
from memorist.domain.checks import Owner, digest
from memorist.domain.tuning import HeldOut, Round, TuningQuestion, TuningReport
from memorist.services import Services
from memorist.stores.ledger import policies
from memorist.workflows.common.agent_node import add_agent, prompt_context
from memorist.workflows.common.builder import GetServices, Graph, compile_graph, with_services
from memorist.workflows.common.state import Json
from memorist.workflows.tune import state as tune_runs
from memorist.workflows.tune.holdout import wins
from memorist.workflows.tune.questions import (
    gather_questions,
    keep_questions,
    next_excerpts,
    too_few,
)
from memorist.workflows.tune.rounds import (
    decide,
    evaluate,
    re_extract,
    save_run,
    search,
    study_failures,
    take_diagnosis,
)
from memorist.workflows.tune.score import (
    BudgetSpentError,
    differ_in_answers,
    drop_scorer,
    scorer_for,
)
from memorist.workflows.tune.state import (
    Run,
    TuneInput,
    TuneOutput,
    TuneState,
    calls_left,
    owner_of,
    questions_in,
    record_fault,
    run_in,
    target_in,
    usage_in,
)

# Whom a model call is put down to when it is shown counts from all users.
_EVERYONE = Owner("(all users)")


def tune(
    services: Services,
    graph: Graph,
    questions: Sequence[TuningQuestion] | None,
    owner: Owner | None,
    *,
    max_calls: int | None = None,
    rounds: int | None = None,
    progress: Callable[[Round], None] | None = None,
    dry_run: bool = False,
) -> TuningReport:
    """Run the tune graph, and return its report.

    `progress` is given each round once it is saved, those of an interrupted run included.
    """
    given: Json = {"max_calls": max_calls, "rounds": rounds, "dry_run": dry_run}
    given["questions"] = None if questions is None else [one.model_dump() for one in questions]
    given |= owner._asdict() if owner else {}
    state, told = Json(), 0
    try:
        for step in graph.stream(given, stream_mode="updates"):
            for update in step.values():
                state |= update or {}
            done = (state.get("run") or {}).get("rounds", [])
            if progress:
                for each in done[told:]:
                    progress(Round.model_validate(each))
            told = max(told, len(done))
    finally:
        drop_scorer(state.get("scorer_id", ""))
    return TuningReport.model_validate(state["report"])


def build_tune(services: GetServices, *, studio: bool = False) -> Graph:
    """Build and compile the tune graph."""
    context = prompt_context("questioner", "diagnoser", "meta_analyzer")
    bind = with_services(services)
    graph = StateGraph(
        TuneState, context_schema=context, input_schema=TuneInput, output_schema=TuneOutput
    )

    # Get questions.
    graph.add_edge(START, "gather_questions")
    graph.add_node(bind(gather_questions))
    graph.add_edge("gather_questions", "next_excerpts")
    graph.add_node(bind(next_excerpts))
    graph.add_conditional_edges(
        "next_excerpts", bind(after_excerpts), ["questioner", "give_up", "split"]
    )
    add_agent(graph, services, Questioner(), then="keep_questions", keep_state=record_fault)
    graph.add_edge("questioner_keep_state", "next_excerpts")
    graph.add_node(bind(keep_questions))
    graph.add_edge("keep_questions", "next_excerpts")
    graph.add_node(bind(give_up))
    graph.add_edge("give_up", END)
    graph.add_node(bind(split))
    graph.add_conditional_edges("split", next_round_or_hold_out, ["study_failures", "hold_out"])

    # Each round, propose a change.
    graph.add_node(bind(study_failures))
    graph.add_conditional_edges("study_failures", after_study, ["diagnoser", "search"])
    add_agent(graph, services, Diagnoser(), then="take_diagnosis", keep_state=record_fault)
    graph.add_edge("diagnoser_keep_state", "search")
    graph.add_node(bind(take_diagnosis))
    graph.add_conditional_edges("take_diagnosis", after_diagnosis, ["re_extract", "evaluate"])
    graph.add_node(bind(re_extract))
    graph.add_edge("re_extract", "evaluate")
    graph.add_node(bind(search))
    graph.add_conditional_edges("search", after_search, ["evaluate", "hold_out"])

    # Score it, and decide on it.
    graph.add_node(bind(evaluate))
    graph.add_conditional_edges("evaluate", after_evaluate, ["meta_analyzer", "decide", "hold_out"])
    add_agent(graph, services, MetaAnalyzer(), then="decide", keep_state=record_fault)
    graph.add_edge("meta_analyzer_keep_state", "decide")
    graph.add_node(bind(decide))
    graph.add_conditional_edges("decide", next_round_or_hold_out, ["study_failures", "hold_out"])

    # Check the best policy on questions that the rounds never saw.
    graph.add_node(bind(hold_out))
    graph.add_edge("hold_out", END)
    return compile_graph(graph, "tune", studio=studio)


def after_excerpts(state: TuneState, services: Services) -> str:
    """Go to the questioner while it has a task; then tune, if there are enough questions."""
    if state["task"]:
        return "questioner"
    return "give_up" if too_few(state, services) else "split"


def next_round_or_hold_out(state: TuneState) -> str:
    """Start another round while any is left."""
    return "study_failures" if len(run_in(state).rounds) <= (state["rounds"] or 0) else "hold_out"


def after_study(state: TuneState) -> str:
    """Let the diagnoser propose if it has a task, and otherwise the numeric search."""
    return "diagnoser" if state["task"] else "search"


def after_diagnosis(state: TuneState) -> str:
    """Extract again before scoring, if the diagnoser asked for that."""
    return "re_extract" if state["re_extract"] else "evaluate"


def after_search(state: TuneState) -> str:
    """Score the proposal, or end the rounds if there is none."""
    return "hold_out" if state["stop_reason"] else "evaluate"


def after_evaluate(state: TuneState) -> str:
    """End the rounds if the budget ran out; else ask the meta-analyzer if it has a task."""
    return "hold_out" if state["stop_reason"] else "meta_analyzer" if state["task"] else "decide"


def split(state: TuneState, services: Services) -> Json:
    """Hold some questions out, and score the policy in force on the rest.

    A saved run on the same questions and policy is resumed instead.
    """
    target, scorer = target_in(state), scorer_for(state, services)
    start, update = services.policy(target), (target or _EVERYONE)._asdict()
    asked = sorted(question.model_dump_json() for question in questions_in(state))
    id = digest(services.store.secret, asked, start.model_dump_json())
    body = tune_runs.load(state, services, target, tune_runs.RUN)
    if body and (run := Run.model_validate_json(body)).id == id:
        run.answering &= "responder" in services.chats
        return update | {"run": run.model_dump(mode="json"), "resumed": True, "faults": []}
    answers = sum(bool(question.answer) for question in questions_in(state))
    answering = "responder" in services.chats and 0 < 2 * answers <= calls_left(state)
    try:
        with scorer.spending(state, update, scorer.reserve(answering)):
            scores = scorer.scores(start, answering=answering)
    except BudgetSpentError:
        answering, scores = False, scorer.scores(start, answering=False)
    first = Round(number=0, score=fmean(scores), decision="start", faults=state["faults"])
    run = Run(id=id, start=start, best=start, current=start, rounds=[first], answering=answering)
    return update | save_run(state, services, run) | {"faults": []}


def hold_out(state: TuneState, services: Services) -> Json:
    """Compare the best and the starting policy on held-out questions; promote a sure win."""
    run, scorer, update = run_in(state), scorer_for(state, services), Json()
    report = TuningReport(message="", policy=run.best, rounds=run.rounds, resumed=state["resumed"])
    if run.best == run.start:
        return _finished(state, services, report, "No change beat the policy in force.")
    how = {"answering": run.answering, "by_answers": differ_in_answers(run.best, run.start)}
    try:
        with scorer.spending(state, update):
            new, old = (scorer.scores(one, held_out=True, **how) for one in (run.best, run.start))
    except BudgetSpentError:
        report.message = (
            "The budget of calls ran out before the held-out check, so nothing was promoted. "
            "Tune again with a higher max_calls to resume."
        )
        return _reported({**state, "usage": update["usage"]}, report)
    state, won = {**state, "usage": update["usage"]}, wins(new, old)
    report.held_out = HeldOut(
        questions=len(new), before=fmean(old), after=fmean(new), low=won.low, high=won.high
    )
    scored = (
        f"{fmean(new):.3f} against {fmean(old):.3f} on {len(new)} held-out questions (95% "
        f"interval of the gain: {won.low:+.3f} to {won.high:+.3f})"
    )
    if not won.wins:
        verdict = f"Not promoted: the best policy scored {scored}, which is no sure win."
    elif state.get("dry_run"):
        verdict = f"A dry run, so not promoted: the best policy scored {scored}."
    else:
        # Raises if something was forgotten, before the policy could carry its words on.
        save_run(state, services, run)
        reason = f"tuned ({described(differences(run.start, run.best))}): {scored}"
        report.version = policies.promote(services.store, target_in(state), run.best, reason)
        report.promoted, verdict = True, f"Promoted as version {report.version}: {scored}."
    return _finished(state, services, report, verdict)


def give_up(state: TuneState, services: Services) -> Json:
    """Report that there are too few questions, and how to get more."""
    message = " ".join([too_few(state, services), *dict.fromkeys(state["faults"])])
    return _reported(state, TuningReport(message=message))


def _finished(state: TuneState, services: Services, report: TuningReport, verdict: str) -> Json:
    tune_runs.save(state, services, target_in(state), tune_runs.RUN, None)
    for user in state["user_epochs"] if state["origin"] == "written" else ():
        tune_runs.save(state, services, owner_of(user), tune_runs.WRITTEN_QUESTIONS, None)
    faults = [fault for done in report.rounds for fault in done.faults]
    notes = [state["stop_reason"]]
    if faults:
        notes.append(f"Tuning did without an agent in {len(faults)} of its steps. {faults[-1]}")
    unanswered = not run_in(state).answering and any(one["answer"] for one in state["question_set"])
    if unanswered and "responder" in services.chats:
        notes.append("Only retrieval was scored: max_calls is too low to answer the questions.")
    report.message = " ".join(filter(None, [verdict, *notes]))
    return _reported(state, report)


def _reported(state: TuneState, report: TuningReport) -> Json:
    drop_scorer(state["scorer_id"])
    report.questions, report.origin = len(state["question_set"]), state["origin"]
    report.usage = usage_in(state)
    # The next run on a Studio thread must find the user that this one was given.
    target = target_in(state)
    whose = target._asdict() if target else dict.fromkeys(Owner._fields)
    return whose | {"report": report.model_dump(mode="json"), "question_set": []}

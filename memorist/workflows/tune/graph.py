"""The tune graph: change the policy round by round, and promote it only if it wins unseen."""

from collections.abc import Callable, Sequence
from statistics import fmean

from langgraph.graph import END, START, StateGraph

from memorist.agents.diagnoser import Diagnoser, described, differences
from memorist.agents.meta_analyzer import MetaAnalyzer
from memorist.agents.questioner import Questioner
from memorist.domain.checks import Owner, digest
from memorist.domain.questions import TuningQuestion
from memorist.domain.tuning import HeldOut, Round, TuningReport
from memorist.services import Services
from memorist.stores.ledger import policies
from memorist.workflows.common.agent_node import add_agent, prompt_context
from memorist.workflows.common.builder import GetServices, Graph, Node, compile_graph, with_services
from memorist.workflows.common.state import Json
from memorist.workflows.tune import questions as asking
from memorist.workflows.tune import rounds as steps
from memorist.workflows.tune import state as tune_runs
from memorist.workflows.tune.holdout import wins
from memorist.workflows.tune.score import BudgetSpentError, bench_of, differ_in_answers, drop_bench
from memorist.workflows.tune.state import (
    Run,
    TuneInput,
    TuneOutput,
    TuneState,
    calls_left,
    questions_in,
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
    """`progress` is given each round once it is saved, those of an interrupted run included."""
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
        drop_bench(state.get("token", ""))
    return TuningReport.model_validate(state["report"])


def build_tune(services: GetServices, *, studio: bool = False) -> Graph:
    context = prompt_context("questioner", "diagnoser", "meta_analyzer")
    bind = with_services(services)
    graph = StateGraph(
        TuneState, context_schema=context, input_schema=TuneInput, output_schema=TuneOutput
    )
    graph.add_node(bind(asking.gather_questions))
    graph.add_node(bind(asking.next_excerpts))
    graph.add_node(bind(asking.keep_questions))
    graph.add_node(bind(split))
    graph.add_node(bind(steps.study_failures))
    graph.add_node(bind(steps.take_diagnosis))
    graph.add_node(bind(steps.search))
    graph.add_node(bind(steps.re_extract))
    graph.add_node(bind(steps.evaluate))
    graph.add_node(bind(steps.decide))
    graph.add_node(bind(hold_out))
    graph.add_node(bind(give_up))
    add_agent(graph, services, Questioner(), then="keep_questions", keep_state=asking.skip_excerpts)
    add_agent(graph, services, Diagnoser(), then="take_diagnosis", keep_state=steps.leave_to_search)
    add_agent(graph, services, MetaAnalyzer(), then="decide", keep_state=steps.leave_to_guard)

    graph.add_edge(START, "gather_questions")
    graph.add_edge("gather_questions", "next_excerpts")
    graph.add_conditional_edges(
        "next_excerpts", bind(enough_questions), ["questioner", "split", "give_up"]
    )
    graph.add_edge("keep_questions", "next_excerpts")
    graph.add_edge("questioner_keep_state", "next_excerpts")
    graph.add_conditional_edges("split", bind(rounds_left), ["study_failures", "hold_out"])
    graph.add_conditional_edges("decide", bind(rounds_left), ["study_failures", "hold_out"])
    graph.add_conditional_edges(
        "study_failures", bind(_if("task", "diagnoser", "search")), ["diagnoser", "search"]
    )
    reads_again = _if("re_extract", "re_extract", "evaluate")
    graph.add_conditional_edges("take_diagnosis", bind(reads_again), ["re_extract", "evaluate"])
    graph.add_edge("diagnoser_keep_state", "search")
    graph.add_conditional_edges(
        "search", bind(_if("stopped", "hold_out", "evaluate")), ["hold_out", "evaluate"]
    )
    graph.add_edge("re_extract", "evaluate")
    graph.add_conditional_edges(
        "evaluate", bind(who_decides), ["meta_analyzer", "decide", "hold_out"]
    )
    graph.add_edge("meta_analyzer_keep_state", "decide")
    graph.add_edge("hold_out", END)
    graph.add_edge("give_up", END)
    return compile_graph(graph, "tune", studio=studio)


def enough_questions(state: TuneState, services: Services) -> str:
    if state["task"]:
        return "questioner"
    return "give_up" if asking.too_few(state, services) else "split"


def rounds_left(state: TuneState, services: Services) -> str:
    return "study_failures" if len(run_in(state).rounds) <= (state["rounds"] or 0) else "hold_out"


def who_decides(state: TuneState, services: Services) -> str:
    return "hold_out" if state["stopped"] else "meta_analyzer" if state["task"] else "decide"


def split(state: TuneState, services: Services) -> Json:
    """It scores the policy in force, or takes up a run on the same questions and policy."""
    target, bench = target_in(state), bench_of(state, services)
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
        with bench.spending(state, update, bench.reserve(answering)):
            scores = bench.scores(start, answering=answering)
    except BudgetSpentError:
        answering, scores = False, bench.scores(start, answering=False)
    first = Round(number=0, score=fmean(scores), decision="start", faults=state["faults"])
    run = Run(id=id, start=start, best=start, current=start, rounds=[first], answering=answering)
    return update | steps.saved(state, services, run) | {"faults": []}


def hold_out(state: TuneState, services: Services) -> Json:
    run, bench, update = run_in(state), bench_of(state, services), Json()
    report = TuningReport(message="", policy=run.best, rounds=run.rounds, resumed=state["resumed"])
    if run.best == run.start:
        return _finished(state, services, report, "No change beat the policy in force.")
    how = {"answering": run.answering, "by_answers": differ_in_answers(run.best, run.start)}
    try:
        with bench.spending(state, update):
            new, old = (bench.scores(one, held_out=True, **how) for one in (run.best, run.start))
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
        steps.saved(state, services, run)
        reason = f"tuned ({described(differences(run.start, run.best))}): {scored}"
        report.version = policies.promote(services.store, target_in(state), run.best, reason)
        report.promoted, verdict = True, f"Promoted as version {report.version}: {scored}."
    return _finished(state, services, report, verdict)


def give_up(state: TuneState, services: Services) -> Json:
    message = " ".join([asking.too_few(state, services), *dict.fromkeys(state["faults"])])
    return _reported(state, TuningReport(message=message))


def _finished(state: TuneState, services: Services, report: TuningReport, verdict: str) -> Json:
    tune_runs.save(state, services, target_in(state), tune_runs.RUN, None)
    for mark in state["scopes"] if state["origin"] == "written" else ():
        tune_runs.save(state, services, Owner(*mark[:2]), tune_runs.WRITTEN_QUESTIONS, None)
    faults = [fault for done in report.rounds for fault in done.faults]
    notes = [state["stopped"]]
    if faults:
        notes.append(f"Tuning did without an agent in {len(faults)} of its steps. {faults[-1]}")
    unanswered = not run_in(state).answering and any(one["answer"] for one in state["asked"])
    if unanswered and "responder" in services.chats:
        notes.append("Only retrieval was scored: max_calls is too low to answer the questions.")
    report.message = " ".join(filter(None, [verdict, *notes]))
    return _reported(state, report)


def _reported(state: TuneState, report: TuningReport) -> Json:
    drop_bench(state["token"])
    report.questions, report.origin = len(state["asked"]), state["origin"]
    report.usage = usage_in(state)
    # The next run on a Studio thread must find the user that this one was given.
    target = target_in(state)
    whose = target._asdict() if target else dict.fromkeys(Owner._fields)
    return whose | {"report": report.model_dump(mode="json"), "asked": []}


def _if(key: str, then: str, otherwise: str) -> Node:
    return lambda state, services: then if state[key] else otherwise

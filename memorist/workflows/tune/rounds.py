"""One round of the tune graph: a proposal, its score, and the decision on it."""

from statistics import fmean

from memorist.agents.diagnoser import Diagnosis, Findings, applied, described, differences
from memorist.agents.meta_analyzer import Ruling, Trajectory, Tried
from memorist.domain.checks import Owner
from memorist.domain.policy import RANGES, Policy
from memorist.domain.tuning import Round, guarded
from memorist.services import Services
from memorist.workflows.common.agent_node import NO_TASK, set_agent_task
from memorist.workflows.common.state import Json
from memorist.workflows.tune import failures
from memorist.workflows.tune import state as tune_runs
from memorist.workflows.tune.numeric_search import is_clear_gain
from memorist.workflows.tune.score import BudgetSpentError, differ_in_answers, scorer_for
from memorist.workflows.tune.state import Run, TuneState, can_ask, run_in, target_in

_DIAGNOSIS_CHARS = 400
_OF_NOTES = {"note", "note_depth", "links", "link_starts", "link_hops", "importance", "breadth"}
_OF_NOTES |= {"reinforcement", "superseded", "repeats", "synthesis_notes"}
_OUT_OF_CALLS = "The budget of calls ended the rounds early."


def study_failures(state: TuneState, services: Services) -> Json:
    """Group the failed questions for the diagnoser. Set no task if the search is to propose."""
    run, scorer, target = run_in(state), scorer_for(state, services), target_in(state)
    fresh = NO_TASK | {"trial": None, "re_extract": False}
    reserve = scorer.reserve(run.answering)
    if _explores(run) or not can_ask("diagnoser", state, services, reserve):
        return fresh
    may_read = "extractor" in services.chats and not (run.re_extracted or state.get("dry_run"))
    gaps = [id for o in _owners(state) if may_read for id in failures.uncovered(services, o)]
    if not (failed := failures.misses(scorer, run.current)) and not run.answering:
        return fresh
    task = Findings(
        policy=run.current,
        levers=_levers(state, services, answering=run.answering),
        clusters=failures.clusters(scorer, failed, set(gaps), anonymous=target is None),
        signals=failures.signal_leads(failed),
        unreached=sum(bool(miss.outcome.missed_ids) and not miss.reached for miss in failed),
        earlier=[_tried(done) for done in run.rounds[1:] if done.changes],
        uncovered=len(gaps),
        anonymous=target is None,
    )
    return fresh | set_agent_task(task)


def take_diagnosis(state: TuneState, services: Services) -> Json:
    """Make the diagnoser's changes the candidate policy."""
    task, reply = Findings.model_validate(state["task"]), Diagnosis.model_validate(state["reply"])
    diagnosis = " ".join(reply.diagnosis.split())[:_DIAGNOSIS_CHARS]
    proposed = _proposed(applied(task, reply), "diagnoser", diagnosis)
    return proposed | {"re_extract": reply.re_extract}


def search(state: TuneState, services: Services) -> Json:
    """Let the numeric search propose the candidate policy, or stop if it has none."""
    run, trials = run_in(state), scorer_for(state, services).trials
    number = len(run.rounds)
    proposal = trials.propose(run.current, number, explore=_explores(run))
    if proposal is None and state["faults"]:
        # The round must be reported with its fault, and the diagnoser may do better in the next.
        proposal = trials.propose(run.current, number, explore=True)
    if proposal is None:
        return {"stop_reason": "The search had nothing more to try."}
    return _proposed(run.current.changed(proposal.changes), "search", proposal.reason)


def re_extract(state: TuneState, services: Services) -> Json:
    """Extract notes again from messages that gave none, and discard the cached scores."""
    run, scorer, update = run_in(state), scorer_for(state, services), Json()
    with scorer.spending(state, update, scorer.reserve(run.answering)):
        added = sum(failures.re_extract(scorer, owner) for owner in _owners(state))
    scorer.start_afresh()
    run.re_extracted = True
    proposal = state["proposal"] | {"notes_added": added}
    return update | {"run": run.model_dump(mode="json"), "proposal": proposal}


def evaluate(state: TuneState, services: Services) -> Json:
    """Score the candidate against the best policy, and set the meta-analyzer's task if it fits."""
    run, scorer, update = run_in(state), scorer_for(state, services), dict(NO_TASK)
    candidate, answering = Policy.model_validate(state["candidate"]), run.answering
    by_answers, reserve = differ_in_answers(candidate, run.best), scorer.reserve(answering)
    try:
        with scorer.spending(state, update, reserve):
            score = fmean(scorer.scores(candidate, answering=answering))
            new, old = (
                scorer.scores(policy, answering=answering, by_answers=by_answers)
                for policy in (candidate, run.best)
            )
    except BudgetSpentError:
        return update | {"stop_reason": _OUT_OF_CALLS}
    trial = Round(
        **state["proposal"],
        number=len(run.rounds),
        score=score,
        gain=fmean(new) - fmean(old),
        measure="answers" if by_answers else "retrieval",
        decision="revert",
        changes=differences(run.current, candidate),
    )
    # Of many random steps, some gain a little by chance.
    update |= {
        "trial": trial.model_dump(),
        "chance_gain": _explores(run) and not is_clear_gain(new, old),
    }
    if not can_ask("meta_analyzer", {**state, "usage": update["usage"]}, services, reserve):
        return update
    task = Trajectory(
        earlier=[_tried(done) for done in run.rounds[1:]],
        latest=_tried(trial).model_copy(update={"decision": ""}),
        better=sum(a > b for a, b in zip(new, old, strict=True)),
        worse=sum(a < b for a, b in zip(new, old, strict=True)),
        rounds_left=(state["rounds"] or 0) - trial.number,
    )
    return update | set_agent_task(task)


def decide(state: TuneState, services: Services) -> Json:
    """Accept, revert or explore, as the meta-analyzer wishes and the numbers allow."""
    run, done = run_in(state), Round.model_validate(state["trial"])
    ruling = Ruling.model_validate(state["reply"]) if state["reply"] else None
    wish = ruling.decision if ruling else None
    done.decision, done.reason = guarded(wish, done.gain, run.rounds)
    if done.decision == "accept" and state["chance_gain"]:
        done.decision, done.reason = "revert", "A random step must gain more than chance would."
    if ruling and done.decision == wish:
        done.reason = " ".join(ruling.reason.split())[:_DIAGNOSIS_CHARS]
    done.vetoed, done.faults = None if done.decision == wish else wish, state["faults"]
    run.current = (
        Policy.model_validate(state["candidate"]) if done.decision == "accept" else run.best
    )
    if done.decision == "accept" and done.gain > 0:
        run.best = run.current
    run.rounds.append(done)
    return NO_TASK | save_run(state, services, run) | {"faults": []}


def save_run(state: TuneState, services: Services, run: Run) -> Json:
    """Save the run so that it can be resumed, and return the state update."""
    tune_runs.save(state, services, target_in(state), tune_runs.RUN, run.model_dump_json())
    return {"run": run.model_dump(mode="json")}


def _proposed(candidate: Policy, proposer: str, diagnosis: str) -> Json:
    proposal = {"proposer": proposer, "diagnosis": diagnosis}
    return {"candidate": candidate.model_dump(mode="json"), "proposal": proposal}


def _levers(state: TuneState, services: Services, *, answering: bool) -> list[str]:
    """Those that can move this run's score."""
    has_notes = any(failures.has_notes(services, owner) for owner in _owners(state))
    return [
        name
        for name, lever in RANGES.items()
        if (lever.in_recall or answering) and (has_notes or name not in _OF_NOTES)
    ]


def _explores(run: Run) -> bool:
    return run.rounds[-1].decision == "explore"


def _tried(done: Round) -> Tried:
    change = described(done.changes) or "re_extract"
    return Tried(change=change, gain=done.gain, decision=done.decision)


def _owners(state: TuneState) -> list[Owner]:
    return sorted({Owner(one["user_id"], one["namespace"]) for one in state["question_set"]})

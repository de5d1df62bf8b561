"""Running an agent's cases on a model, with one prompt or two."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel

from memorist.agents.agent import Agent, Rejection, attempt
from memorist.agents.client.chat import Chat
from memorist.agents.client.faults import ContextOverflowError
from memorist.agents.guidance import with_guidance
from memorist.domain.errors import InvalidInputError
from memorist.domain.results import AgentUsage
from memorist.domain.settings import Settings
from memorist.prompt_tests.cache import cached_replies
from memorist.prompt_tests.cases import Case
from memorist.prompt_tests.progress import Progress, counting
from memorist.prompts import Prompt

# As in the workflows, a bad reply is shown to the model once.
_ATTEMPTS = 2


class Version(NamedTuple):
    label: str
    prompt: Prompt

    @property
    def hashes(self) -> list[str]:
        """The hash of the main prompt, then of each section."""
        return [part.hash for part in (self.prompt, *self.prompt.sections.values())]


class Result(BaseModel):
    """`reply` is the accepted reply, or else the text of the last rejected one."""

    case: str
    passed: bool
    failures: list[str]
    reply: dict[str, Any] | str
    usage: AgentUsage

    def reply_text(self) -> str:
        return json.dumps(self.reply, ensure_ascii=False)


class Trial(BaseModel):
    prompt: str
    hash: str
    passed: int
    pass_rate: float
    usage: AgentUsage
    results: list[Result]


class Change(BaseModel):
    """From the first prompt to the second."""

    fixed: list[str]
    broken: list[str]
    input_tokens: int
    output_tokens: int


class TrialReport(BaseModel):
    agent: str
    model: str
    trials: list[Trial]
    change: Change | None
    cached_replies: int


def run_trials(
    agent: Agent[Any, Any],
    versions: Sequence[Version],
    cases: Sequence[Case],
    settings: Settings,
    cache_folder: Path | None,
    progress: Progress | None = None,
) -> TrialReport:
    """An outage raises `ModelError`, since it says nothing of a prompt."""
    seeing = settings.vision_model if agent.name == "describer" else None
    model = settings.agent_models.get(agent.name, seeing or settings.model)
    if model is None:
        raise InvalidInputError(
            f"The {agent.name} has no model to test. Pass --model, or set MEMORIST_MODEL."
        )
    chat, advance = Chat(model, settings), counting(progress, len(versions) * len(cases))
    trials = []
    with cached_replies(cache_folder) as cache:
        for version in versions:
            results, prompt = [], with_guidance(agent.name, version.prompt, settings)
            for case in cases:
                results.append(run_case(case, chat, prompt))
                advance()
            trials.append(_trial(version, results))
    return TrialReport(
        agent=agent.name,
        model=chat.name,
        trials=trials,
        change=_change(*trials) if len(trials) == 2 else None,
        cached_replies=cache.hits if cache else 0,
    )


def run_case(case: Case, chat: Chat, prompt: Prompt) -> Result:
    """Put one case to the model, as a workflow would, and judge the reply."""
    agent, usage, rejection, failures = case.agent, AgentUsage(), None, []
    for _ in range(_ATTEMPTS):
        try:
            tried = attempt(agent, case.task, chat, prompt, after=rejection)
        except ContextOverflowError:
            failures.append("the request is longer than the model can read")
            break
        usage += tried.usage.by_agent[agent.name]
        if not isinstance(tried.outcome, Rejection):
            unmet, reply = case.failures(tried.outcome), tried.outcome.model_dump(mode="json")
            return Result(
                case=case.name, passed=not unmet, failures=unmet, reply=reply, usage=usage
            )
        rejection = tried.outcome
        failures.append(f"the reply was rejected: {rejection.error}")
    last, usage = rejection.reply if rejection else "", usage + AgentUsage(failures=1)
    return Result(case=case.name, passed=False, failures=failures, reply=last, usage=usage)


def _trial(version: Version, results: list[Result]) -> Trial:
    passed = sum(result.passed for result in results)
    return Trial(
        prompt=version.label,
        hash=version.prompt.hash,
        passed=passed,
        pass_rate=passed / len(results),
        usage=sum((result.usage for result in results), AgentUsage()),
        results=results,
    )


def _change(before: Trial, after: Trial) -> Change:
    pairs = list(zip(before.results, after.results, strict=True))
    return Change(
        fixed=[new.case for old, new in pairs if new.passed and not old.passed],
        broken=[new.case for old, new in pairs if old.passed and not new.passed],
        input_tokens=after.usage.input_tokens - before.usage.input_tokens,
        output_tokens=after.usage.output_tokens - before.usage.output_tokens,
    )

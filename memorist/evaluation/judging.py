"""What the evaluations with a judge share: asking it, working in threads, and intervals."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from statistics import NormalDist
from typing import TypeVar

from pydantic import BaseModel

from memorist.agents.agent import Agent, Attempt, Rejection, Reply, Task, attempt
from memorist.agents.client.chat import Chat
from memorist.domain.results import Usage
from memorist.prompts import Prompt

Item = TypeVar("Item")
Result = TypeVar("Result")

# It is no agent of `Memory`, so the settings do not know its name.
JUDGE = "judge"
_Z = NormalDist().inv_cdf(0.975)


class Share(BaseModel):
    """`count` out of `total`, with its 95% Wilson interval. Of nothing, there is no rate."""

    count: int
    total: int
    rate: float | None = None
    low: float | None = None
    high: float | None = None


def wilson_share(count: int, total: int) -> Share:
    if not total:
        return Share(count=count, total=total)
    centre = (count + _Z**2 / 2) / (total + _Z**2)
    half = _Z * math.sqrt(count * (total - count) / total + _Z**2 / 4) / (total + _Z**2)
    low, high = (round(abs(bound), 4) for bound in (centre - half, centre + half))
    return Share(count=count, total=total, rate=round(count / total, 4), low=low, high=high)


def side_by_side(
    work: Callable[[Item], Result], items: Sequence[Item], workers: int
) -> list[Result]:
    """Do the work on each item in threads, and return the results in the items' order."""
    with ThreadPoolExecutor(workers, "memorist-eval") as pool:
        return list(pool.map(work, items))


def ask_judge(judge: Agent[Task, Reply], task: Task, chat: Chat, prompt: Prompt) -> Attempt[Reply]:
    """Ask, and once more after a bad reply. An outage raises `ModelError`."""
    first = attempt(judge, task, chat, prompt)
    if not isinstance(first.outcome, Rejection):
        return first
    second = attempt(judge, task, chat, prompt, after=first.outcome)
    given_up = Usage.of(JUDGE, failures=int(isinstance(second.outcome, Rejection)))
    return Attempt(second.outcome, first.usage + second.usage + given_up)

"""The novelty router: how each new statement relates to the stored one that it resembles."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel

from memorist.agents.agent import Agent, Dated, numbered
from memorist.agents.metadata import ONLY_DESPITE, metadata_lines
from memorist.agents.replies import BadReplyError, OptionalText, Within


class Pair(BaseModel):
    stored: Dated
    new: Dated
    stored_metadata: dict[str, Any] = {}
    new_metadata: dict[str, Any] = {}


class Pairs(BaseModel):
    pairs: list[Pair]


class Verdict(BaseModel):
    pair: Annotated[int, Within("pairs")]
    verdict: Literal["separate", "repeat", "merge", "replace"]
    text: OptionalText = ""
    stored_about: OptionalText = ""
    new_about: OptionalText = ""
    despite_metadata: bool = False
    """Whether the two are about one matter, though their metadata differs."""


class Verdicts(BaseModel):
    verdicts: Annotated[list[Verdict], Within("pairs")]


class Router(Agent[Pairs, Verdicts]):
    name = "router"
    task_type = Pairs
    reply_type = Verdicts

    def show(self, task: Pairs) -> dict[str, str]:
        lines = [f"stored: {pair.stored} | new: {pair.new}" for pair in task.pairs]
        metadata = {
            f"pair {number}, {side}": values
            for number, pair in enumerate(task.pairs, 1)
            for side, values in (("stored", pair.stored_metadata), ("new", pair.new_metadata))
            if pair.stored_metadata or pair.new_metadata
        }
        return {"pairs": numbered(lines) + metadata_lines(metadata, ONLY_DESPITE)}

    def bounds(self, task: Pairs) -> dict[str, int]:
        return {"pairs": len(task.pairs)}

    def check(self, task: Pairs, reply: Verdicts) -> None:
        if sorted(verdict.pair for verdict in reply.verdicts) != [*range(1, len(task.pairs) + 1)]:
            raise BadReplyError(f"give exactly one verdict for each pair, 1 to {len(task.pairs)}")

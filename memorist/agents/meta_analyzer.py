"""The meta-analyzer: whether to keep the latest change, go back, or try something else."""

from pydantic import BaseModel, Field

from memorist.agents.agent import Agent, numbered
from memorist.agents.replies import OptionalText
from memorist.domain.tuning import Decision


class Tried(BaseModel):
    change: str
    gain: float
    decision: str = ""

    def __str__(self) -> str:
        outcome = f", {self.decision}" if self.decision else ""
        return f"{self.change}: gain {self.gain:+.3f}{outcome}"


class Trajectory(BaseModel):
    """`better` and `worse` count the questions that the latest change moved."""

    earlier: list[Tried] = []
    latest: Tried
    better: int = Field(0, ge=0)
    worse: int = Field(0, ge=0)
    rounds_left: int = Field(1, ge=0)


class Ruling(BaseModel):
    decision: Decision
    reason: OptionalText = ""


class MetaAnalyzer(Agent[Trajectory, Ruling]):
    name = "meta_analyzer"
    task_type = Trajectory
    reply_type = Ruling

    def show(self, task: Trajectory) -> dict[str, str]:
        return {
            "earlier": numbered([str(tried) for tried in task.earlier]) or "(none)",
            "latest": f"{task.latest}; {task.better} questions better, {task.worse} worse",
            "rounds_left": str(task.rounds_left),
        }

    def bounds(self, task: Trajectory) -> dict[str, int]:
        return {}

"""Reading an agent's test cases: the shipped ones, and the user's."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from memorist.agents.agent import Agent, quoted
from memorist.agents.extractor import Extraction
from memorist.domain.errors import InvalidInputError, explain
from memorist.domain.sources import Source
from memorist.guards.quotes import find_quotes
from memorist.prompt_tests.expectations import Expectation, listed
from memorist.prompt_tests.reading import FileEntry, Filled, read_entries
from memorist.prompt_tests.tasks import agent_named, build_task
from memorist.prompts.loading import agent_of, files_in, shipped_cases

_EXPECTED = 'JSON Lines with "name", "task" and "expect" on each line, as docs/prompts.md shows'


class _Written(FileEntry):
    model_config = ConfigDict(extra="forbid")

    name: Filled
    comment: str = ""
    task: dict[str, Any]
    expect: Annotated[list[Expectation], BeforeValidator(listed), Field(min_length=1)]


@dataclass(frozen=True)
class Case:
    name: str
    agent: Agent[Any, Any]
    task: BaseModel
    sources: Sequence[Source]
    expectations: list[Expectation]

    def failures(self, reply: BaseModel) -> list[str]:
        unmet = [why for expected in self.expectations if (why := expected.failure(reply))]
        return [*unmet, *self._unquoted(reply)]

    def _unquoted(self, reply: BaseModel) -> Iterator[str]:
        """The workflow refuses a fact with no true quote, however right its text is."""
        if self.sources and isinstance(reply, Extraction):
            for fact in reply.facts:
                cited = [self.sources[number - 1] for number in fact.messages]
                if not find_quotes([*fact.quotes, fact.text], cited):
                    yield f"{quoted(fact.text)} should quote a message that it cites"


def gather_cases(
    agent: str,
    folder: Path | None,
    files: Sequence[Path] = (),
    *,
    shipped: bool = True,
    only: Sequence[str] = (),
) -> list[Case]:
    """Shipped cases, those in the folder, then the files'. A later one replaces its namesake."""
    ours = [shipped_cases(agent)] if shipped and shipped_cases(agent).exists() else []
    beside = [path for path in files_in(folder) if _holds_cases(path, agent)]
    cases = {c.name: c for path in (*ours, *beside, *files) for c in read_cases(agent, path)}
    if unknown := [name for name in only if name not in cases]:
        raise InvalidInputError(
            f"The {agent} has no case {unknown[0]!r}. Name one of: {', '.join(cases)}."
        )
    return [case for case in cases.values() if not only or case.name in only]


def read_cases(agent: str, path: Path) -> list[Case]:
    found, cases = agent_named(agent), dict[str, Case]()
    for written in read_entries(path, _Written, _EXPECTED):
        if written.name in cases:
            raise InvalidInputError(f"{path} has two cases named {written.name!r}. Rename one.")
        part = "task"
        try:
            built = build_task(found, written.task)
            cases[written.name] = Case(written.name, *built, written.expect)
            part = "expect"
            for expectation in written.expect:
                expectation.check_against(built.agent.reply_type)
        except ValueError as error:
            cause = explain(error) if isinstance(error, ValidationError) else error
            raise InvalidInputError(
                f"Case {written.name!r} of {path} does not fit the {agent} ({cause}). Correct its "
                f'"{part}"; docs/prompts.md has the form.'
            ) from None
    return list(cases.values())


def _holds_cases(path: Path, agent: str) -> bool:
    """A misspelt `.jsonl` is refused, so that no cases go unrun unnoticed."""
    if path.suffix.lower() == ".jsonl":
        return agent_of(path) == agent
    return path.name.lower() == f"{agent}.json"

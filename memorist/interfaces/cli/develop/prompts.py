"""`memorist prompts`: read, copy and test the agents' prompts."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from memorist.domain.errors import InvalidInputError
from memorist.interfaces.cli.options import (
    EmbedderOption,
    JsonOption,
    Models,
    NoteArgument,
    PathOption,
    Setup,
    Whose,
    open_memory,
    with_option_groups,
)
from memorist.interfaces.cli.output import print_hint, print_json, progress, say

if TYPE_CHECKING:
    from memorist.prompt_tests.trials import Version

SHIPPED = "shipped"

app = typer.Typer(help="Read, copy and test the agents' prompts.", no_args_is_help=True)

AgentArgument = Annotated[str, typer.Argument(metavar="AGENT", help="Such as extractor.")]
FolderOption = Annotated[
    Path | None,
    typer.Option(
        "--prompts-dir", help="Your prompts and cases (MEMORIST_PROMPTS_DIR).", metavar="FOLDER"
    ),
]


@dataclass(frozen=True)
class Versions:
    prompt: Annotated[
        str | None,
        typer.Option(help="Test this file, or 'shipped', not the prompt in use.", metavar="FILE"),
    ] = None
    against: Annotated[
        str, typer.Option(help="The prompt to compare it with, if they differ.", metavar="FILE")
    ] = SHIPPED
    alone: Annotated[bool, typer.Option("--alone", help="Compare it with nothing.")] = False

    def read(self, agent: str, folder: Path | None) -> list["Version"]:
        """The one under test comes last."""
        tested = _version(agent, self.prompt or _in_use(agent, folder))
        other = tested if self.alone else _version(agent, self.against)
        if other.hashes != tested.hashes:
            return [other, tested]
        if not self.alone and other.label != tested.label:
            print_hint(f"{tested.label} and {other.label} are the same prompt, so it runs once.")
        return [tested]


@dataclass(frozen=True)
class Selection:
    cases: Annotated[
        list[Path] | None, typer.Option(help="Add these cases. Repeatable.", metavar="FILE")
    ] = None
    own_cases: Annotated[bool, typer.Option("--own-cases", help="Leave out the shipped cases.")] = (
        False
    )
    only: Annotated[
        list[str] | None, typer.Option(help="Run only this case. Repeatable.", metavar="NAME")
    ] = None


@app.command("list")
def list_prompts(prompts_dir: FolderOption = None, as_json: JsonOption = False) -> None:
    """Each agent's prompt in use: its origin, hash, size and number of cases."""
    from memorist.interfaces.cli.develop.prompt_views import Listed, show_listing
    from memorist.prompt_tests.cases import gather_cases
    from memorist.prompts import load_prompts

    folder = _folder(prompts_dir)
    rows = [
        Listed(
            agent=agent,
            origin=_in_use(agent, folder),
            hash=prompt.hash,
            characters=len(prompt.instructions) + len(prompt.template),
            placeholders=prompt.placeholders,
            cases=len(gather_cases(agent, folder)),
        )
        for agent, prompt in load_prompts(folder).items()
    ]
    (print_json if as_json else show_listing)(rows)


@app.command()
def show(
    agent: AgentArgument,
    shipped: Annotated[
        bool, typer.Option("--shipped", help="The shipped prompt, even if you override it.")
    ] = False,
    case: Annotated[
        str | None, typer.Option(help="Fill it in as the model gets this case.", metavar="NAME")
    ] = None,
    prompts_dir: FolderOption = None,
) -> None:
    """Print an agent's prompt."""
    from memorist.agents.guidance import with_guidance
    from memorist.prompt_tests.cases import gather_cases
    from memorist.prompt_tests.tasks import agent_named
    from memorist.prompts.loading import DIVIDER

    found, folder = agent_named(agent), _folder(prompts_dir)
    prompt = _version(found.name, SHIPPED if shipped else _in_use(found.name, folder)).prompt
    if case is None:
        say(prompt.text.rstrip("\n"))
    else:
        [chosen] = gather_cases(found.name, folder, only=[case])
        prompt = with_guidance(found.name, prompt, Setup().settings())
        filled = chosen.agent.prompt_for(chosen.task, prompt).fill(chosen.agent.show(chosen.task))
        say(f"\n{DIVIDER}\n".join(filled))


@app.command()
def eject(
    agents: Annotated[
        list[str] | None, typer.Argument(metavar="[AGENT]...", help="Every agent if left out.")
    ] = None,
    to: Annotated[
        Path | None,
        typer.Option(
            "--to", "--prompts-dir", help="MEMORIST_PROMPTS_DIR, or ./prompts.", metavar="FOLDER"
        ),
    ] = None,
    with_cases: Annotated[
        bool, typer.Option("--with-cases", help="Copy the case files too.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Overwrite files that exist.")] = False,
) -> None:
    """Copy shipped prompts to a folder, for you to edit."""
    from memorist.domain.settings import AGENT_NAMES
    from memorist.prompt_tests.tasks import agent_named
    from memorist.prompts.ejecting import eject_files

    names = [agent_named(agent).name for agent in agents or AGENT_NAMES]
    folder = _folder(to) or Path("prompts")
    for path in eject_files(names, folder, with_cases=with_cases, force=force):
        say(path)
    if _folder(None) != folder:
        print_hint(f"To use them, set MEMORIST_PROMPTS_DIR to {folder.expanduser().resolve()}")


@app.command("test")
@with_option_groups
def try_prompts(
    agent: AgentArgument,
    versions: Versions,
    selection: Selection,
    models: Models,
    prompts_dir: FolderOption = None,
    min_pass: Annotated[
        float, typer.Option(help="Exit with 1 below this pass rate.", min=0, max=1, metavar="RATE")
    ] = 0,
    as_json: JsonOption = False,
) -> None:
    """Run an agent's cases on the model, and compare two prompts on pass rate and tokens."""
    from memorist.interfaces.cli.develop.prompt_views import show_trials
    from memorist.prompt_tests.cases import gather_cases
    from memorist.prompt_tests.tasks import agent_named
    from memorist.prompt_tests.trials import run_trials

    found, folder = agent_named(agent), _folder(prompts_dir)
    cases = gather_cases(
        found.name,
        folder,
        selection.cases or (),
        shipped=not selection.own_cases,
        only=selection.only or (),
    )
    if not cases:
        raise InvalidInputError(
            f"The {found.name} has no cases to run. Give --cases FILE, or put "
            f"{found.name}.jsonl beside your prompts."
        )
    compared = versions.read(found.name, folder)
    settings = models.settings()
    if models.model:
        settings = settings.model_copy(update={"agent_models": {}})
    with progress(f"Testing the {found.name}") as update:
        report = run_trials(found, compared, cases, settings, models.cache_folder(), update)
    (print_json if as_json else show_trials)(report)
    if (rate := report.trials[-1].pass_rate) < min_pass:
        print_hint(f"The pass rate, {rate:.2f}, is below --min-pass {min_pass:g}.")
        raise typer.Exit(1)


@app.command()
@with_option_groups
def case(
    note: NoteArgument,
    whose: Whose,
    has: Annotated[
        list[str] | None, typer.Option(help="One note must have it. Repeatable.", metavar="WORDS")
    ] = None,
    lacks: Annotated[
        list[str] | None, typer.Option(help="No note may have it. Repeatable.", metavar="WORDS")
    ] = None,
    path: PathOption = None,
    embedder: EmbedderOption = None,
) -> None:
    """Print the window behind a wrong or corrected note, as a case for the extractor."""
    from memorist.memory import services_of
    from memorist.prompt_tests.from_note import case_from_note

    with open_memory(Setup(path=path, embedder=embedder)) as memory:
        services = services_of(memory)
        owner = services.owner(whose.keywords())
        written = case_from_note(services, owner, note, has or (), lacks or ())
    print_json(written, indent=None)
    print_hint(
        "Check its `expect`, and add the line to extractor.jsonl beside your prompts. It holds the "
        "user's words, and `forget` cannot reach it there."
    )


def _folder(given: Path | None) -> Path | None:
    return Setup().settings(**({"prompts_dir": given} if given else {})).prompts_dir


def _in_use(agent: str, folder: Path | None) -> str:
    from memorist.prompts.loading import override_files

    return str(override_files(folder).get(agent, SHIPPED))


def _version(agent: str, origin: str) -> "Version":
    from memorist.domain.inputs.files import read_text_file
    from memorist.prompt_tests.trials import Version
    from memorist.prompts import parse_prompt, shipped_text

    text = shipped_text(agent) if origin == SHIPPED else read_text_file(Path(origin))
    return Version(origin, parse_prompt(agent, text, origin))

"""`memorist demo`: a short story through the real graphs, in a folder that is then deleted."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING, Any

from memorist.domain.notes import Note
from memorist.domain.results import Answer, Hit, Receipt
from memorist.interfaces.cli.data.reading import list_notes
from memorist.interfaces.cli.develop import story
from memorist.interfaces.cli.options import (
    BaseUrlOption,
    EmbedderOption,
    JsonOption,
    ModelOption,
    Setup,
    Whose,
    has_model,
    open_memory,
)
from memorist.interfaces.cli.output import plain, print_json, progress, say
from memorist.interfaces.cli.views import (
    show_answer,
    show_hits,
    show_notes,
    show_receipt,
    show_rows,
    unfinished,
)

if TYPE_CHECKING:
    from memorist.memory import Memory

# Whatever the environment says, the story stays out of the user's own database.
_ISOLATED: dict[str, Any] = {"database_url": None, "chroma_url": None}


@dataclass(frozen=True)
class Step:
    """One call, and what it returned."""

    section: str
    call: str
    input: list[str]
    result: Receipt | Answer | list[Hit] | list[Note]
    point: str = ""


def demo(
    model: ModelOption = None,
    base_url: BaseUrlOption = None,
    embedder: EmbedderOption = None,
    as_json: JsonOption = False,
) -> None:
    """Remember a short story, then search it and ask about it. Nothing is kept."""
    steps: list[Step] = []
    with tempfile.TemporaryDirectory(prefix="memorist-demo-") as folder:
        setup = Setup(Path(folder), model, base_url, embedder)
        with open_memory(setup, **_ISOLATED) as memory:
            for step in _watched(_steps(memory)):
                if not as_json:
                    _show(step, opens_section=not steps or steps[-1].section != step.section)
                steps.append(step)
    if as_json:
        print_json(steps)
        return
    say("\nNext", "bold underline")
    say("  memorist chat                 talk to a memory of your own")
    if not has_model(setup.settings()):
        say("  memorist demo --model NAME    notes from messages, and written answers")
    say("  memorist studio               step through the graphs")


def _steps(memory: "Memory") -> Iterator[Step]:
    whose = Whose(story.USER)
    user = whose.keywords()

    section = "Remember three conversations"
    for day, turns in story.SESSIONS.items():
        messages = [
            {"role": role, "content": text}
            for role, text in zip(cycle(("user", "assistant")), turns)
        ]
        receipt = memory.remember(messages, session_id=day, at=day, **user)
        yield Step(section, "remember", list(turns), receipt, day)

    section = "State facts: a repeat is kept once, and a look-alike is not lost"
    receipt = memory.add_facts(list(story.FACTS), at=story.FACTS_STATED, **user)
    yield Step(section, "add_facts", list(story.FACTS), receipt)
    yield Step(section, "notes", [], list_notes(memory, whose))

    for search in story.SEARCHES:
        hits = memory.recall(search.text, k=1, **user)
        yield Step("Recall, which calls no model", "recall", [search.text], hits, search.point)

    for question in story.QUESTIONS:
        answer = memory.answer(question.text, as_of=question.as_of, **user)
        yield Step("Answer, with evidence", "answer", [question.text], answer, question.point)


def _watched(steps: Iterator[Step]) -> Iterator[Step]:
    """A bar shows while each step runs, and is gone before its result is printed."""
    while True:
        with progress("Working"):
            step = next(steps, None)
        if step is None:
            return
        yield step


def _show(step: Step, *, opens_section: bool) -> None:
    if opens_section:
        say(f"\n{step.section}", "bold underline")
    match step.result:
        case Receipt() if step.call == "remember":
            say(f"\n{step.point}", "cyan")
            speakers = cycle((plain("  user", "dim"), plain("  assistant", "dim")))
            show_rows(zip(speakers, map(plain, step.input), strict=False))
            show_receipt(step.result)
        case Receipt():
            say("\n" + "\n".join(f"  {fact}" for fact in step.input))
            show_receipt(step.result, "fact")
        case Answer():
            say(f"\n> {step.input[0]}  ({step.point})", "green")
            show_answer(step.result)
        case found if step.call == "recall":
            say(f"\n> {step.input[0]}  ({step.point})", "green")
            show_hits([hit for hit in found if isinstance(hit, Hit)])
        case found:
            say("\nThe notes are now:")
            show_notes([note for note in found if isinstance(note, Note)])
    if isinstance(step.result, Receipt) and (problem := unfinished(step.result)):
        say(problem, "yellow")

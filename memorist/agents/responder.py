"""The responder: an answer from numbered memories, with citations that code checks."""

import re
from datetime import date
from typing import Annotated

from pydantic import BaseModel

from memorist.agents.agent import Agent, numbered, quoted
from memorist.agents.replies import BadReplyError, OptionalText, Within
from memorist.guards.differences import names
from memorist.guards.question_terms import (
    Anchors,
    Name,
    Witness,
    in_period,
    lacking,
    own_names,
    read_anchors,
)
from memorist.text.answer_type import read_wants
from memorist.text.dates import find_periods
from memorist.text.terms import terms

_UNKNOWN = re.compile(r"(unknown|i (do not|don.t) know)\.?", re.IGNORECASE)
_NOTHING = re.compile(r"\W*(|none|no|nothing|null|n/a|false)\W*", re.IGNORECASE)
_DAY = re.compile(r"\[(\d{4}-\d\d-\d\d)")
_SUPPOSES = re.compile(r"\W*(would|could|might|will|should)\b", re.IGNORECASE)
# People tell of things some days before and after.
_SLACK_DAYS = 7
_STYLES = {
    "concise": "as few words as answer the question",
    "detailed": "full sentences, with the dates and details that matter",
}


class Evidence(BaseModel):
    line: str
    # Whether it resembles the question at all; the model is not told.
    relevant: bool = True
    # Names in the question that the whole record has, or stands for, though its line may not.
    names: list[str] = []
    # Whether it is of a kind that a list question asks for.
    listable: bool = True
    has_place: bool = False

    def witness(self) -> Witness:
        dated = _DAY.match(self.line)
        text = ". ".join([self.line.partition("] ")[2] or self.line, *self.names])
        day = date.fromisoformat(dated[1]) if dated else None
        return Witness(text, day, has_place=self.has_place)


class ResponderTask(BaseModel):
    question: str
    memories: list[Evidence]
    history: list[tuple[str, str]] = []
    today: date
    style: str = "concise"
    languages: list[str] = ["en"]
    asker: str = ""


class Response(BaseModel):
    answer: str
    citations: Annotated[list[Annotated[int, Within("memories")]], Within("memories")]
    inference: OptionalText = ""
    missing: OptionalText = ""

    @property
    def wants_more(self) -> bool:
        return not _NOTHING.fullmatch(self.missing)

    @property
    def abstains(self) -> bool:
        return not self.citations or _UNKNOWN.fullmatch(self.answer.strip()) is not None


class Responder(Agent[ResponderTask, Response]):
    name = "responder"
    task_type = ResponderTask
    reply_type = Response

    def show(self, task: ResponderTask) -> dict[str, str]:
        turns = "".join(f"{role}: {quoted(text)}\n" for role, text in task.history)
        return {
            "memories": numbered([memory.line for memory in task.memories]),
            "history": f"The conversation so far:\n{turns}" if turns else "",
            "today": task.today.isoformat(),
            "style": _STYLES[task.style],
            "question": quoted(task.question),
        }

    def bounds(self, task: ResponderTask) -> dict[str, int]:
        return {"memories": len(task.memories)}

    def check(self, task: ResponderTask, reply: Response) -> None:
        if reply.abstains:
            return
        if not any(character.isalnum() for character in reply.answer):
            raise BadReplyError("the answer is empty")
        if not _showing(task, reply):
            raise BadReplyError(
                "the cited memories do not show that answer. Cite those that do and say what they "
                "state, or cite none"
            )
        if not upheld_citations(task, reply):
            raise BadReplyError(
                "the cited memories are not about the person, place or time asked for. Cite those "
                "that are, or state the connection in inference, or cite none"
            )


def upheld_citations(task: ResponderTask, reply: Response) -> list[int]:
    """Those that show the answer, if they are about whom, where and when the question asks."""
    cited = _showing(task, reply)
    anchors = read_anchors(task.question, task.today, task.languages, task.asker)
    if not cited or not (anchors.names or anchors.periods):
        return cited
    if read_wants(task.question).many:
        # Each item of a list must hold by itself.
        upheld = [_anchored([number], task, reply, anchors) for number in cited]
        return [number for number, held in zip(cited, upheld, strict=True) if held]
    return _anchored(cited, task, reply, anchors)


def _anchored(
    cited: list[int], task: ResponderTask, reply: Response, anchors: Anchors
) -> list[int]:
    """The citations, with any memory that supplies a name they lack; none for a near miss."""
    shown = {number: memory.witness() for number, memory in enumerate(task.memories, 1)}
    claimed = _words(reply.answer, task) - _words(task.question, task)
    holding = [n for n in cited if claimed & _words(shown[n].text, task)] or cited
    absent = [lacking(anchors, shown[n], list(shown.values())) for n in holding]
    unmet = [name for name in anchors.names if all(name in each for each in absent)]
    # "Would Wen like Vivaldi?" needs a memory of Wen alone.
    supposes = len(unmet) < len(anchors.names) and _SUPPOSES.match(task.question)
    bridges = []
    for name in unmet:
        if bridge := _bridge(name, holding, cited, shown, task):
            bridges.append(bridge)
        elif not (supposes or _explained(name, [shown[n] for n in cited], task, reply)):
            return []
    timely = any(in_period(anchors, shown[n], task.languages, _SLACK_DAYS) for n in cited)
    phrases = " ".join(f"{task.question[slice(*p.span)]} {p.label}" for p in anchors.periods)
    if not timely and not _words(phrases, task) & _words(reply.inference, task):
        return []
    return list(dict.fromkeys([*cited, *bridges]))


def _bridge(
    name: Name, holding: list[int], cited: list[int], shown: dict[int, Witness], task: ResponderTask
) -> int | None:
    """A memory with the name that leads to those with the answer: "Wen's sister is Lian"."""
    text = "\n".join(shown[number].text for number in holding)
    said, others = _words(text, task), own_names(text, task.question, task.languages)
    asked = _words(task.question, task) - _words(name.text, task)
    for number in dict.fromkeys([*cited, *shown]):
        if not shown[number].has(name):
            continue
        words = _words(shown[number].text, task)
        if number in cited and (words & (said - asked) or not others):
            return number
        if words & others and words & (asked - said):
            return number
    return None


def _explained(name: Name, cited: list[Witness], task: ResponderTask, reply: Response) -> bool:
    """Whether the inference joins the name to something in a memory: "Porto is in Portugal"."""
    text = "\n".join(witness.text for witness in cited)
    beside = _words(text, task) - _words(f"{task.question} {reply.answer}", task)
    joined = beside | own_names(text, task.question, task.languages)
    return Witness(reply.inference).has(name) and bool(joined & _words(reply.inference, task))


def _words(text: str, task: ResponderTask) -> set[str]:
    return set(terms(text, task.languages))


def _showing(task: ResponderTask, reply: Response) -> list[int]:
    """Those that share the answer's words, or that an inferred answer could follow from."""
    if reply.abstains:
        return []
    memories = dict(enumerate(task.memories, 1))
    cited = list(dict.fromkeys(reply.citations))
    if read_wants(task.question).ids:
        return [n for n in cited if memories[n].listable and memories[n].relevant]
    asked = _words(task.question, task)
    claimed = _words(reply.answer, task) - asked
    echoed = {number for number in cited if claimed & _words(memories[number].line, task)}
    if claimed and not echoed:
        # Small models miscount: the answer may stand, word for word, in another memory.
        holding = [n for n, m in memories.items() if m.relevant and claimed <= _words(m.line, task)]
        if holding or _words(" ".join(names(_undated(reply.answer, task))), task) - asked:
            return holding[:1]
    return [number for number in cited if number in echoed or memories[number].relevant]


def _undated(answer: str, task: ResponderTask) -> str:
    """A date may be worked out, so its month is no unseen name."""
    for period in reversed(find_periods(answer, task.today, task.languages)):
        answer = answer[: period.span[0]] + answer[period.span[1] :]
    return answer

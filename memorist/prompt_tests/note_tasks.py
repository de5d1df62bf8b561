"""The tasks of the extractor and of the verifier of notes, as a person writes them in a case."""

import re
from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from memorist.agents.agent import Dated
from memorist.agents.extractor import Known, Shown, Window, shown_text
from memorist.agents.verifier import Doubt, Doubts
from memorist.domain.sources import Source
from memorist.prompt_tests.reading import Filled
from memorist.text.dates import known_language
from memorist.text.dates.annotate import with_dates

_KNOWN_SINCE = timedelta(days=30)
_TURN = re.compile(r"([^:：]+?)\s*(?::\s|：)\s*(.+)", re.DOTALL)


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Dialogue(_Strict):
    """A chat, with each message written as "Name: text"."""

    day: date
    messages: list[str] = Field(min_length=1)
    context: int = Field(0, ge=0)
    missed: list[int] = []
    known: list[str] = []
    languages: list[str] = ["en"]

    def sources(self) -> list[Source]:
        """The messages as they would be stored, without the dates that the model is shown."""
        at, sources = datetime.combine(self.day, time(), UTC), []
        for number, message in enumerate(self.messages, 1):
            if not (parts := _TURN.fullmatch(message.strip())):
                raise ValueError(f'message {number} must be written as "Name: text"')
            sources.append(Source(id=str(number), recorded_at=at, speaker=parts[1], text=parts[2]))
        return sources

    def window(self) -> Window:
        if not all(map(known_language, self.languages)):
            raise ValueError("languages must be two-letter codes, such as 'en'")
        if self.context >= len(self.messages):
            raise ValueError("context must be less than the number of messages")
        if not all(1 <= number <= len(self.messages) for number in self.missed):
            raise ValueError("missed must hold the numbers of messages")
        shown = [
            Shown(
                source_id=source.id,
                day=f"{self.day.isoformat()} {self.day:%a}",
                author=source.author,
                text=with_dates(source.text, self.day, self.languages),
            )
            for source in self.sources()
        ]
        known = [Known(text=text, day=(self.day - _KNOWN_SINCE).isoformat()) for text in self.known]
        return Window(messages=shown, context=self.context, missed=self.missed, known=known)


class Items(_Strict):
    """Catalogue entries, for the extractor's `items` section."""

    items: list[Filled] = Field(min_length=1)

    def window(self) -> Window:
        shown = [Shown(source_id=str(n), text=text) for n, text in enumerate(self.items, 1)]
        return Window(messages=shown, about="items")


class _Interaction(_Strict):
    did: Filled
    item: Filled
    wrote: str = ""


class Interactions(_Strict):
    """What a user did with items, for the extractor's `interactions` section."""

    interactions: list[_Interaction] = Field(min_length=1)

    def window(self) -> Window:
        shown = [
            Shown(source_id=str(number), author=one.did, text=one.item, words=one.wrote)
            for number, one in enumerate(self.interactions, 1)
        ]
        return Window(messages=shown, about="interactions")


class _Note(Dated, _Strict):
    pass


def _spelt_out(note: Any) -> Any:
    return {"text": note} if isinstance(note, str) else note


class _Doubt(_Strict):
    kind: Literal["note", "repeat", "merge", "replace"]
    text: str = ""
    quotes: list[str] = []
    stored: Annotated[_Note | None, BeforeValidator(_spelt_out)] = None
    new: Annotated[_Note | None, BeforeValidator(_spelt_out)] = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.kind == "note" and not (self.text and self.quotes):
            raise ValueError("a note needs text and quotes")
        if self.kind != "note" and not (self.stored and self.new):
            raise ValueError(f"a {self.kind} needs stored and new")
        return self

    def shown(self) -> Doubt:
        stored, new = str(self.stored or ""), str(self.new or "")
        return Doubt(kind=self.kind, text=self.text, quotes=self.quotes, stored=stored, new=new)


class _Doubts(BaseModel):
    doubts: list[_Doubt] = Field(min_length=1)


def build_doubts(written: dict[str, Any]) -> Doubts:
    """The verifier's task about notes. Fields beside `doubts` are the chat that they came from."""
    doubts = [doubt.shown() for doubt in _Doubts.model_validate(written).doubts]
    chat = {name: value for name, value in written.items() if name != "doubts"}
    if not chat and all(doubt.kind != "note" for doubt in doubts):
        return Doubts(doubts=doubts)
    return Doubts(doubts=doubts, evidence=shown_text(Dialogue.model_validate(chat).window()))

"""Reading PrefEval (Zhao et al., 2025): preferences said in passing, and later requests."""

from collections import Counter, defaultdict
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from memorist.evaluation.datasets.common import (
    BenchmarkQuestion,
    Conversation,
    Dataset,
    Session,
    Turn,
)
from memorist.prompt_tests.reading import FileEntry, Filled, read_entries, read_moment

_EXPECTED = "a PrefEval file: a JSON list of users, each with 'user_id', 'messages' and 'requests'"
_REMARK = "A request's evidence is the message that states the preference."


class _Message(FileEntry):
    id: Filled
    role: Literal["user", "assistant"]
    content: str
    session: Filled
    at: Annotated[datetime, BeforeValidator(lambda v: read_moment(v, "%Y-%m-%dT%H:%M:%S"))]


class _Request(FileEntry):
    request: Filled
    evidence: list[Filled] = Field(min_length=1)


class _User(FileEntry):
    user_id: Filled
    messages: list[_Message] = Field(min_length=1)
    requests: list[_Request]

    @model_validator(mode="after")
    def _ids_resolve(self) -> Self:
        ids = Counter(message.id for message in self.messages)
        if repeated := [id for id, count in ids.items() if count > 1]:
            raise ValueError(f"two messages have the id {repeated[0]!r}")
        if absent := [id for asked in self.requests for id in asked.evidence if id not in ids]:
            raise ValueError(f"the evidence {absent[0]!r} is no message's id")
        return self


def read_prefeval(path: Path) -> Dataset:
    users = read_entries(path, _User, _EXPECTED)
    return Dataset("PrefEval", tuple(map(_conversation, users)), (_REMARK,))


def _conversation(user: _User) -> Conversation:
    by_session: dict[str, list[_Message]] = defaultdict(list)
    for message in sorted(user.messages, key=lambda message: message.at):
        by_session[message.session].append(message)
    sessions = tuple(
        Session(id, said[0].at, tuple(Turn(m.id, m.content, m.role, at=m.at) for m in said))
        for id, said in by_session.items()
    )
    requests = tuple(
        BenchmarkQuestion(
            asked.request, "request", tuple(dict.fromkeys(asked.evidence)), None, is_request=True
        )
        for asked in user.requests
    )
    return Conversation(user.user_id, sessions, requests)

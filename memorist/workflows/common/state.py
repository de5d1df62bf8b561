"""Types for graph state, which is plain JSON, and the inputs that several graphs share.

Each field is `Annotated` with a description, which Studio shows beside it.
"""

from typing import Annotated, Any, NotRequired

from pydantic import BaseModel, Field, GetPydanticSchema
from typing_extensions import TypedDict

Json = dict[str, Any]


def dump_of(model: type[BaseModel]) -> GetPydanticSchema:
    """Mark a `Json` field as holding `model.model_dump()`, so that it has that model's schema."""
    return GetPydanticSchema(lambda _, handler: handler.generate_schema(model))


class Message(TypedDict):
    """One chat message."""

    role: Annotated[str, Field(description='"user" or "assistant".')]
    content: Annotated[str, Field(description="What was said.")]
    name: NotRequired[Annotated[str, Field(description="The speaker, in a chat among people.")]]
    id: NotRequired[Annotated[str, Field(description="Your id for the message.")]]
    at: NotRequired[Annotated[str, Field(description="When it was said, as an ISO time.")]]


class UserInput(TypedDict):
    """Whose memory a run works on."""

    user_id: Annotated[str, Field(description="The user whose memory this is.")]
    namespace: NotRequired[
        Annotated[str | None, Field(description="One of that user's separate memories.")]
    ]
    timezone: NotRequired[
        Annotated[str | None, Field(description="The zone of times without one, as Europe/Lisbon.")]
    ]


class FilterInput(TypedDict, total=False):
    """What narrows a search. Times are ISO text, and bounds are inclusive."""

    as_of: Annotated[str | None, Field(description="Read the memory as it stood at this time.")]
    since: Annotated[str | None, Field(description="Only what was said from this time on.")]
    until: Annotated[str | None, Field(description="Only what was said up to this time.")]
    kinds: Annotated[list[str] | None, Field(description='Only these kinds, as "email".')]
    categories: Annotated[list[str] | None, Field(description="Only notes in these categories.")]
    session_id: Annotated[str | None, Field(description="Only this conversation.")]
    also_read: Annotated[
        list[Json] | None, Field(description='Further memories, as [{"user_id": "team"}].')
    ]
    where: Annotated[Json | None, Field(description='On metadata, as {"prio": {"$gte": 2}}.')]

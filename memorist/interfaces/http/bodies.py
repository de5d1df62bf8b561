"""Each route's body: the keyword arguments of its call. `Memory` checks their values."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

Id = Annotated[str, Field(min_length=1)]
Count = Annotated[int, Field(ge=1)]
Time = Annotated[
    str, Field(description="An ISO date or time.", examples=["2024-05-07T14:30:00+02:00"])
]
Zone = Annotated[
    str, Field(description="The zone of times that name none.", examples=["Europe/Lisbon"])
]
Categories = Annotated[Id | list[Id], Field(description="Only notes in those categories.")]
Where = Annotated[
    dict[str, Any], Field(description="Conditions on metadata.", examples=[{"prio": {"$gte": 2}}])
]
AlsoRead = Annotated[
    list[dict[str, Any]],
    Field(description="Further memories to read.", examples=[[{"namespace": "alpha"}]]),
]
Metadata = Annotated[dict[str, Any], Field(description="For every message or fact of the call.")]
Message = Annotated[
    dict[str, Any],
    Field(
        description="`role` and `content`, and perhaps `id`, `name`, `at` and `metadata`.",
        examples=[{"role": "user", "content": "I moved to Lisbon in May."}],
    ),
]
Messages = str | Message | list[Message | str]


class Body(BaseModel):
    # A misspelt selector must not widen what is read or erased.
    model_config = ConfigDict(extra="forbid", strict=True)


class ForUser(Body):
    user_id: Id | None = Field(None, description="Needed, unless the key is tied to a user.")


class ForEveryone(Body):
    user_id: Id | None = Field(None, description="By default, everyone that the key allows.")


class ForOwner(ForUser):
    namespace: Id | None = Field(None, description="One of this user's separate memories.")


class Zoned(ForOwner):
    timezone: Zone | None = None


class Write(Zoned):
    wait: bool = Field(True, description="If false, notes are made in the background.")


class Say(Write):
    metadata: Metadata | None = None
    expires_at: Time | None = None
    also_read: AlsoRead | None = None


class Remember(Say):
    messages: Messages
    session_id: Id | None = None
    at: Time | None = None
    last_turn: bool = False


class AddFacts(Say):
    texts: str | list[str]
    at: Time | None = None


class AddRecords(Write):
    records: list[dict[str, Any]] = Field(
        description="Objects with the fields of a `Source`.",
        examples=[[{"kind": "fact", "text": "The user keeps bees.", "at": "2024-05-07"}]],
    )


class Read(Zoned):
    as_of: Time | None = Field(None, description="See the memory as it stood then.")


class Search(Read):
    kinds: str | list[str] | None = None
    categories: Categories | None = None
    session_id: Id | None = None
    since: Time | None = None
    until: Time | None = None
    also_read: AlsoRead | None = None
    where: Where | None = None


class Recall(Search):
    query: str
    k: Count = 10


class BuildContext(Search):
    query: str
    max_tokens: Count = 1500
    history: Messages = []
    exclude_session: Id | None = None
    shown: Messages | None = None
    k: Count | None = None
    profile: bool = True


class Ask(Search):
    question: str
    history: Messages = []
    learn: bool = True
    k: Count | None = None


class Page(Body):
    limit: Count | None = None
    after: Id | None = Field(None, description="The last id of the page before.")


class ListNotes(Page, Read):
    categories: Categories | None = None
    where: Where | None = None


class ListSources(Page, Read):
    where: Where | None = None
    session_id: Id | None = None


class Get(Read):
    id: Id


class Pin(ForOwner):
    id: Id


class OfNote(Read):
    note_id: Id


class Correct(Zoned):
    note_id: Id
    text: str
    at: Time | None = None


class Forget(Zoned):
    ids: Id | list[Id] | None = None
    session_id: Id | None = None
    before: Time | None = None
    categories: Categories | None = None
    where: Where | None = None
    dry_run: bool = Field(False, description="Change nothing, and return what the call would.")


class Consolidate(ForEveryone):
    namespace: Id | None = None
    at: Time | None = None
    timezone: Zone | None = None


class Redistil(ForOwner):
    session_id: Id | None = Field(None, description="By default, all of the user's messages.")
    dry_run: bool = Field(False, description="Call the model, but change no note.")


class ReadUsage(ForEveryone):
    namespace: Id | None = Field(None, description="By default, all.")
    since: Time | None = None
    as_of: Time | None = None
    timezone: Zone | None = None


class Flush(Body):
    parked: bool = Field(False, description="Also retry what kept failing.")


class Feedback(ForOwner):
    query: str
    useful: list[Id] = []
    useless: list[Id] = []
    inferred: bool = False


class OfPolicy(ForEveryone):
    namespace: Id | None = None


class Rollback(OfPolicy):
    to: int | None = Field(None, ge=0, description="By default, the version before the latest.")


class Tune(OfPolicy):
    # Never a string, which `Memory.tune` would read as a path.
    questions: list[dict[str, Any]] | None = None
    rounds: Count = 7
    max_calls: int = Field(200, ge=0)


ItemId = Id | int
Row = dict[str, Any]


class AddItems(Body):
    items: list[Row] | Row = Field(
        description="`id` and `title`, and perhaps `description` and `tags`.",
        examples=[[{"id": "alien", "title": "Alien", "tags": ["horror", "science fiction"]}]],
    )
    wait: bool = True


class RemoveItems(Body):
    ids: ItemId | list[ItemId]
    wait: bool = True


class Observe(Body):
    interactions: list[Row] | Row = Field(
        description="`user_id`, `item_id` and `at`, and perhaps `action`, `rating` and `text`. "
        "With a key that is tied to a user, `user_id` may be left out.",
        examples=[[{"user_id": "ana", "item_id": "alien", "at": "2024-05-07", "rating": 5}]],
    )
    namespace: Id | None = None
    timezone: Zone | None = None
    wait: bool = True


class Recommend(Read):
    candidates: list[ItemId] | ItemId | None = Field(
        None, description="By default, from the catalogue."
    )
    instruction: str | None = Field(None, description="What the user wants now.")
    k: Count | None = Field(None, description="By default, all candidates, or 10.")

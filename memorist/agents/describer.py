"""The describer: a caption, entities and tags for a photo, or for a video's frames."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, field_validator

from memorist.agents.agent import Agent
from memorist.agents.replies import BadReplyError, Within

_MOST_LABELS, _LABEL_CHARS, _CAPTION_CHARS = 12, 80, 1_000


class Viewing(BaseModel):
    kind: Literal["photo", "video"] = "photo"
    pictures: list[str] = Field(min_length=1, max_length=8)

    @field_validator("pictures")
    @classmethod
    def _are_data_urls(cls, pictures: list[str]) -> list[str]:
        if not all(each.startswith("data:image/") for each in pictures):
            raise ValueError("each must be a data URL, such as data:image/jpeg;base64,...")
        return pictures


class Sighting(BaseModel):
    caption: str
    entities: Annotated[list[str], Within("labels")] = []
    tags: Annotated[list[str], Within("labels")] = []

    @field_validator("entities", "tags")
    @classmethod
    def _few_and_short(cls, labels: list[str]) -> list[str]:
        tidy = dict.fromkeys(" ".join(label.split()) for label in labels)
        return [label for label in tidy if 0 < len(label) <= _LABEL_CHARS][:_MOST_LABELS]


class Describer(Agent[Viewing, Sighting]):
    name = "describer"
    task_type = Viewing
    reply_type = Sighting

    def show(self, task: Viewing) -> dict[str, str]:
        frames = "Frames of one video, in order. Describe the video as a whole."
        return {"about": frames if task.kind == "video" else "A photo."}

    def pictures(self, task: Viewing) -> list[str]:
        return task.pictures

    def bounds(self, task: Viewing) -> dict[str, int]:
        return {"labels": _MOST_LABELS}

    def check(self, task: Viewing, reply: Sighting) -> None:
        if not any(map(str.isalpha, reply.caption)):
            raise BadReplyError("the caption is empty. Say what the picture shows")
        if len(reply.caption) > _CAPTION_CHARS:
            raise BadReplyError("the caption is too long. Keep it to three sentences")

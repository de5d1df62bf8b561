"""What the tools return: the library's results, less what would only cost a model tokens."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from memorist.domain.blocks import defused
from memorist.domain.cells import other_cells
from memorist.domain.results import Hit, ReceiptEntry
from memorist.domain.sources import INTERACTION, Source
from memorist.interfaces.deeds import deed

# A client puts a result into a prompt.
StoredText = Annotated[str, AfterValidator(defused)]


class _View(BaseModel):
    model_config = ConfigDict(from_attributes=True)


class Evidence(_View):
    id: str
    kind: StoredText = Field(description="Such as message, fact or topic.")
    text: StoredText
    date: str = Field(description="The day on which it was said or happened.")
    speaker: StoredText | None = None
    superseded: bool = Field(False, description="True if something later replaced it.")
    shared_from: StoredText | None = Field(None, description="Whose it is, if not the user's own.")

    @classmethod
    def of_hit(cls, hit: Hit) -> Self:
        day = hit.at.date().isoformat() if hit.time_known else "unknown"
        fields = hit.model_dump()
        if hit.kind == INTERACTION:
            words = dict.fromkeys(filter(None, (hit.title, hit.text)))
            fields["text"] = _with_deed(": ".join(words), hit)
        return cls(date=day, **fields)

    @classmethod
    def of_source(cls, source: Source) -> Self:
        date, speaker = source.time.date().isoformat(), source.author
        text = _with_deed(f"{source.content}\n{other_cells(source)}".strip(), source)
        return cls(id=source.id, kind=source.kind, text=text, date=date, speaker=speaker)


def _with_deed(text: str, of: Hit | Source) -> str:
    did = deed(of.kind, of.metadata)
    return f"({did}) {text}" if did else text


class Found(_View):
    hits: list[Evidence] = Field(description="Best first. The last ones may be unrelated.")


class UserProfile(_View):
    text: str = Field(description="Empty if there is none yet.")
    hits: list[Evidence] = Field(description="Its lines' sources, which are data.")
    data: Any = Field(None, description="The app's own fields about the user, which are data.")


class Pinned(_View):
    id: str
    pinned: bool


class Reply(_View):
    text: StoredText
    citations: list[Evidence]
    abstained: bool = Field(description="True if the memory does not hold the answer.")
    generated: bool = Field(description="False if the text is only the best evidence, verbatim.")


class Pick(_View):
    item_id: str
    title: StoredText
    score: float = Field(description="From 0 to 1; comparable within one call.")
    reason: StoredText
    evidence: list[Evidence] = Field([], description="The user's own memories behind the reason.")


class Ranking(_View):
    items: list[Pick] = Field(description="Best first.")


class Stored(_View):
    stored: list[str] = Field(description="The ids of what is now durable and searchable.")
    notes: list[str] = Field([], description="The ids of notes that were added or confirmed.")
    superseded: list[str] = Field([], description="The ids of notes that no longer hold.")
    skipped: list[ReceiptEntry] = []
    masked: list[ReceiptEntry] = Field([], description="Stored with a key or card number masked.")
    unfinished: list[ReceiptEntry] = Field([], description="Stored, but not yet made into notes.")


class BriefNote(_View):
    id: str
    kind: str
    text: StoredText
    date: str = Field(description="The day on which it was last stated.")
    category: str | None = None
    superseded_by: str | None = None


class Notes(_View):
    notes: list[BriefNote]
    next: str | None = Field(None, description="If there are more, pass this as `after`.")


class Version(_View):
    id: str
    text: StoredText
    date: str = Field(description="The day on which it took effect.")
    change: str


class BriefLink(_View):
    from_id: str
    relation: str
    to_id: str
    reason: StoredText


class Explanation(_View):
    note: BriefNote
    sources: list[Evidence]
    versions: list[Version]
    links: list[BriefLink]

"""One person's records with questions about them, and the same records as free text."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AliasChoices, BeforeValidator, ConfigDict, Field

from memorist.domain.errors import InvalidInputError
from memorist.domain.inputs.records import read_record
from memorist.domain.settings import Settings
from memorist.domain.sources import Source
from memorist.domain.times import now, read_zone
from memorist.evaluation.datasets.common import BenchmarkQuestion, evenly_spread, seeded_sample
from memorist.prompt_tests.reading import FileEntry, Filled, read_entries

QuestionType = Literal["number", "list_recall", "open_end"]
NUMBER, LIST, OPEN = "number", "list_recall", "open_end"

Ids = Annotated[list[Filled], BeforeValidator(lambda v: v if isinstance(v, list) else [v])]


@dataclass(frozen=True)
class Archive:
    """A question's `category` is its `QuestionType`. One with no `answer` is not answered."""

    name: str
    records: tuple[Source, ...]
    questions: tuple[BenchmarkQuestion, ...]
    remarks: tuple[str, ...] = ()

    @classmethod
    def checked(
        cls, name: str, records: Sequence[Source], questions: Sequence[BenchmarkQuestion]
    ) -> "Archive":
        """Evidence that names no record stays, as a miss, so that absent files raise no score."""
        ids = Counter(record.id for record in records)
        if repeated := [record_id for record_id, count in ids.items() if count > 1]:
            raise InvalidInputError(
                f"Two records of {name} have the id {repeated[0]!r}. Give each an id of its own."
            )
        cited = dict.fromkeys(record_id for asked in questions for record_id in asked.evidence)
        absent = [record_id for record_id in cited if record_id not in ids]
        if len(absent) == len(cited):
            raise InvalidInputError(
                f"No question of {name} has its evidence among the records. Check that the "
                "questions list the ids of these records."
            )
        remarks = [
            f"{len(absent):,} of {len(cited):,} evidence ids name no record, and count as "
            f"missed; the first is {first!r}."
            for first in absent[:1]
        ]
        return cls(name, tuple(records), tuple(questions), tuple(remarks))

    def limited(self, questions: int | None) -> "Archive":
        if questions is None or questions >= len(self.questions):
            return self
        remarks = (*self.remarks, f"A partial run, which limits questions to {questions}.")
        return replace(self, questions=evenly_spread(self.questions, questions), remarks=remarks)

    def sampled(self, count: int | None, seed: int) -> "Archive":
        """Keep a seeded sample of the questions that have an answer, or of all if none has."""
        if count is None:
            return self
        answered = [asked for asked in self.questions if asked.answer is not None]
        drawn, remark = seeded_sample(answered or self.questions, count, seed)
        return replace(self, questions=tuple(drawn), remarks=(*self.remarks, remark))


class _Record(FileEntry):
    model_config = ConfigDict(extra="allow")

    id: Filled


class _Question(FileEntry):
    question: Filled
    evidence: Ids = Field(validation_alias=AliasChoices("evidence", "evidence_ids"))
    answer: str | None = None
    qtype: QuestionType = "open_end"


def read_archive(folder: Path, settings: Settings) -> Archive:
    if not folder.expanduser().is_dir():
        raise InvalidInputError(
            f"{folder} is not a folder. Name one that holds records.jsonl and questions.jsonl."
        )
    path, zone = folder / "records.jsonl", read_zone(settings.timezone)
    entries = read_entries(path, _Record, "JSON Lines in the source schema, each with an 'id'")
    records = [
        read_record(entry.model_dump(), f"Entry {number} of {path}", zone, settings, now())
        for number, entry in enumerate(entries, 1)
    ]
    expected = "JSON Lines with 'question' and 'evidence', a list of the records' ids"
    questions = [
        typed_question(asked.question, asked.qtype, asked.evidence, asked.answer or None)
        for asked in read_entries(folder / "questions.jsonl", _Question, expected)
    ]
    return Archive.checked(folder.expanduser().resolve().name, records, questions)


def typed_question(
    text: str, qtype: str, evidence: Iterable[str], answer: str | None
) -> BenchmarkQuestion:
    ids = tuple(dict.fromkeys(evidence))
    if qtype == LIST and answer is None:
        answer = ", ".join(ids)
    # A list question's answer is record ids, which are held against the citations.
    is_list = qtype == LIST
    return BenchmarkQuestion(text, qtype, ids, answer, is_list, is_judged=not is_list)


def description(record: Source) -> str:
    """All that a record says, as prose. Its own words lead, so most passages stay the same."""
    fields = {
        "on": record.at and _spelled(record.at),
        "from": record.speaker,
        "at": record.place or (record.lat is not None and f"{record.lat}, {record.lon}"),
        "with": ", ".join(record.people),
        "about": ", ".join([*record.entities, *record.tags]),
    }
    told = " ".join(f"{word} {value}" for word, value in fields.items() if value)
    body = ". ".join(part for part in (record.title, record.text, record.ocr) if part)
    return f"{body}\n{record.kind} {told}".strip()


def _spelled(at: datetime) -> str:
    return f"{at.day} {at:%B %Y}"

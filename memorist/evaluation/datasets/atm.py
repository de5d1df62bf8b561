"""Reading ATM-Bench: one person's photos, videos and email."""

import re
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any

from pydantic import AliasChoices, BeforeValidator, Field

from memorist.domain.errors import InvalidInputError
from memorist.domain.inputs.records import read_record
from memorist.domain.settings import Settings
from memorist.domain.sources import Source
from memorist.domain.times import now, read_zone
from memorist.evaluation.datasets.archives import (
    LIST,
    NUMBER,
    OPEN,
    Archive,
    Ids,
    QuestionType,
    typed_question,
)
from memorist.evaluation.datasets.common import BenchmarkQuestion
from memorist.evaluation.runs.figures import is_figure
from memorist.evaluation.runs.scoring import listed_ids
from memorist.prompt_tests.reading import FileEntry, Filled, first_keys, read_entries

_MAIN_QUESTIONS = "atm-bench.json"
# The release and its tools keep thousands of small files, one for each picture, in these.
_CACHES = frozenset({"cache", "geocoding_cache"})
_KINDS = {"image_path": "photo", "video_path": "video", "short_summary": "email", "detail": "email"}
_EXIF_DAY = re.compile(r"^(\d{4}):(\d\d):")

# A cell that the captioner left empty is null or "".
_Listed = Annotated[list[Any], BeforeValidator(lambda v: [v] if isinstance(v, str) else v or [])]


class _Item(FileEntry):
    name: Filled = Field(validation_alias=AliasChoices("image_path", "video_path", "id"))
    timestamp: str | None = None
    title: str | None = Field(None, validation_alias=AliasChoices("short_caption", "short_summary"))
    text: str | None = Field(None, validation_alias=AliasChoices("caption", "detail"))
    location_name: str | None = None
    city: str | None = None
    location: Any = None
    ocr_text: str | None = None
    tags: _Listed = Field(default_factory=list)
    entities: _Listed = Field(default_factory=list)
    duration: float | None = None


class _Question(FileEntry):
    question: Filled
    answer: str
    evidence_ids: Ids
    qtype: QuestionType | None = None


def read_atm(path: Path, settings: Settings, questions: Path | None = None) -> Archive:
    """`path` is a folder with the files at any depth, or a question file in such a folder."""
    path = path.expanduser()
    if not path.exists():
        raise InvalidInputError(f"There is no {path}. Name the folder of ATM-Bench's JSON files.")
    files = _files_in(path if path.is_dir() else _release_of(path))
    chosen = questions or (path if path.is_file() else _question_file(path, files))
    expected = "an ATM-Bench file such as atm-bench.json, with 'question', 'answer', 'evidence_ids'"
    asked = read_entries(chosen, _Question, expected, under="qas")
    records = [
        record
        for file, keys in files.items()
        if (kind := next((kind for key, kind in _KINDS.items() if key in keys), None))
        for record in _records(file, kind, settings)
    ]
    if not records:
        raise InvalidInputError(
            f"Found no images, videos or emails at {path}. Name the folder that holds emails.json "
            "and the batch_results.json files, at any depth."
        )
    ids = {record.id for record in records}
    return Archive.checked(f"ATM-Bench ({chosen.name})", records, [_typed(q, ids) for q in asked])


def _release_of(questions: Path) -> Path:
    """The release keeps its questions in data/atm-bench, beside the folders of records."""
    folder = questions.resolve().parent
    is_release = any((folder.parent / name).is_dir() for name in ("raw_memory", "processed_memory"))
    return folder.parent if is_release else folder


def _files_in(folder: Path) -> dict[Path, set[str]]:
    return {
        file: first_keys(file, under="qas")
        for file in sorted(folder.rglob("*.json*"))
        if file.is_file()
        and file.suffix in (".json", ".jsonl")
        and not any(part in _CACHES or part[0] == "." for part in file.relative_to(folder).parts)
    }


def _question_file(folder: Path, files: dict[Path, set[str]]) -> Path:
    found = [file for file, keys in files.items() if "question" in keys]
    main = [file for file in found if file.name == _MAIN_QUESTIONS] or found
    if len(main) != 1:
        names = ", ".join(str(file.relative_to(folder)) for file in main) or "none"
        raise InvalidInputError(
            f"{folder} must hold one file of questions, and has: {names}. Name it with "
            "--question-file."
        )
    return main[0]


def _records(file: Path, kind: str, settings: Settings) -> Iterator[Source]:
    zone, expected = read_zone(settings.timezone), f"ATM-Bench's JSON list of {kind}s"
    for number, item in enumerate(read_entries(file, _Item, expected), 1):
        place, city = item.location_name or "", item.city or ""
        fields = {
            "id": item.name if kind == "email" else PureWindowsPath(item.name).stem,
            "kind": kind,
            "at": _EXIF_DAY.sub(r"\1-\2-", item.timestamp or ""),
            "title": item.title,
            "text": item.text,
            "ocr": item.ocr_text,
            "place": place if _names(place, city) else ", ".join(filter(None, (place, city))),
            "tags": [str(tag) for tag in item.tags],
            "entities": [
                str(one.get("entity") or "" if isinstance(one, dict) else one)
                for one in item.entities
            ],
            "metadata": {"duration": item.duration} if item.duration else None,
        }
        if isinstance(item.location, list) and len(item.location) == 2:
            fields |= dict(zip(("lat", "lon"), item.location, strict=True))
        if not any(fields[key] for key in ("title", "text", "ocr", "place", "tags", "entities")):
            # The captioner failed on it, and a question may still cite it.
            fields["title"] = kind
        yield read_record(fields, f"Entry {number} of {file}", zone, settings, now())


def _names(place: str, city: str) -> bool:
    return city.partition(",")[0] in place


def _typed(asked: _Question, ids: set[str]) -> BenchmarkQuestion:
    """Where the file gives no type, the answer's form tells it."""
    listed = listed_ids(asked.answer)
    is_list = listed and listed <= ids | set(asked.evidence_ids)
    qtype = asked.qtype or (LIST if is_list else NUMBER if is_figure(asked.answer) else OPEN)
    return typed_question(asked.question, qtype, asked.evidence_ids, asked.answer)

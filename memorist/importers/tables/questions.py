"""Questions to tune on, from a CSV, Excel, JSON or JSON Lines file, or from dicts."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from memorist.domain import checks
from memorist.domain.errors import InvalidInputError
from memorist.domain.inputs.files import read_file, read_text_file
from memorist.domain.settings import Settings
from memorist.domain.tuning import TuningQuestion
from memorist.importers.base import Problem
from memorist.importers.tables import workbooks
from memorist.importers.tables.columns import Table, cell_text, map_columns
from memorist.importers.tables.delimited import read_table
from memorist.importers.tables.json_rows import add_row, json_values

_SYNONYMS = {
    "question": ("question", "query"),
    "evidence": ("evidence", "evidence_ids", "source_ids"),
    "answer": ("answer", "expected_answer"),
    "user_id": ("user_id", "user"),
    "namespace": ("namespace",),
}


def question_rows(questions: object, settings: Settings) -> list[tuple[str, dict[str, Any]]]:
    """Each question's place, and its fields under their own names."""
    table = Table()
    if not isinstance(questions, str | os.PathLike):
        for index, value in enumerate(checks.read_batch(questions, "questions", settings)):
            add_row(table, f"questions[{index}]", value)
    elif Path(questions).suffix.lower() in workbooks.SUFFIXES:
        table = workbooks.read_one_table(read_file(Path(questions)), _SYNONYMS, settings)
    elif _is_json(Path(questions), text := read_text_file(Path(questions))):
        for found in json_values(text, ("questions",)):
            if isinstance(found, Problem):
                table.problems.append(found)
            else:
                add_row(table, *found)
    else:
        table = read_table(text, _SYNONYMS)
    for problem in table.problems:
        raise InvalidInputError(f"Cannot read the questions at {problem.where}. {problem.reason}")
    columns = map_columns(table, _SYNONYMS)
    if table.rows and "question" not in columns:
        raise InvalidInputError(
            "The questions have no `question`. Give each one that, and `evidence` or `answer`."
        )
    rows = [
        (row.where, {name: row.cells[key] for name, key in columns.items() if key in row.cells})
        for row in table.rows
    ]
    return [(where, row | {"evidence": _ids(row.get("evidence"))}) for where, row in rows]


def read_questions(
    questions: object, user_id: str | None, namespace: str | None, settings: Settings
) -> list[TuningQuestion]:
    """`user_id` is whose they all are. With none, each must say."""
    read = []
    for where, row in question_rows(questions, settings):
        try:
            read.append(_question(row, user_id, namespace, settings))
        except InvalidInputError as error:
            raise InvalidInputError(f"In the questions, at {where}: {error}") from None
    return read


def _question(
    row: Mapping[str, Any], user_id: str | None, namespace: str | None, settings: Settings
) -> TuningQuestion:
    user, space, text, answer = (
        cell_text(row[name]) if name in row else None
        for name in ("user_id", "namespace", "question", "answer")
    )
    if user_id is None and user is None:
        raise InvalidInputError("it names no user. Give user_id (--user), or a user_id column.")
    owner = checks.read_owner(user or user_id, space or namespace, settings)
    if user_id is not None and owner != checks.read_owner(user_id, namespace, settings):
        raise InvalidInputError(
            "it is another user's or namespace's. Name no user, to tune the global policy on all."
        )
    if not text or not (row["evidence"] or answer):
        raise InvalidInputError("it needs a `question`, and `evidence` or an `answer`.")
    return TuningQuestion(
        question=checks.read_text(text, "question", settings, "max_query_bytes"),
        evidence=checks.read_ids(row["evidence"], "evidence", settings),
        answer=answer and checks.read_text(answer, "answer", settings, "max_query_bytes"),
        **owner._asdict(),
    )


def _is_json(path: Path, text: str) -> bool:
    named = path.suffix.lower() in (".json", ".jsonl", ".ndjson")
    return named or text.lstrip().startswith(("{", "["))


def _ids(value: object) -> list[str]:
    """A list, or one cell with a JSON list or with commas, semicolons or bars between the ids."""
    if isinstance(value, str) and value.lstrip().startswith("["):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            value = re.sub(r"[\[\]'\"]", "", value)
    if isinstance(value, list | tuple):
        return [cell_text(each) for each in value]
    listed = [] if value is None else re.split(r"[,;|\n]", cell_text(value))
    return [each.strip() for each in listed if each.strip()]

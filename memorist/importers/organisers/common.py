"""What calendars and address books share: entries between a BEGIN and an END line."""

import re
from collections.abc import Iterator
from itertools import pairwise

from memorist.importers.base import Item, Options, Problem, Record, Skipped


def blocks(text: str, names: str) -> Iterator[tuple[str, str] | Problem]:
    """Yield each entry with its place, so that a damaged one spoils no other."""
    edges = re.compile(rf"\ufeff?(BEGIN|END):(?:{names})\s*", re.IGNORECASE)
    lines, start = text.split("\n"), None
    for index, line in enumerate(lines):
        if not (edge := edges.fullmatch(line)):
            continue
        if edge[1].upper() == "BEGIN":
            if start is not None:
                yield _unfinished(start)
            start = index
        elif start is not None:
            # A space at a line's end counts only where the line is folded.
            inner = [
                one if after.startswith((" ", "\t")) else one.rstrip(" \t")
                for one, after in pairwise(lines[start + 1 : index + 1])
            ]
            whole = [lines[start].strip("\ufeff \t"), *inner, line.strip(), ""]
            yield f"line {start + 1}", "\n".join(whole)
            start = None
    if start is not None:
        yield _unfinished(start)


def unless_forgotten(record: Record, options: Options) -> Item:
    """An entry keeps its id when it is changed, and a forgotten one stays out in any wording."""
    return Skipped(record["id"], "it was forgotten") if options.forgotten(record["id"]) else record


def damaged(where: str, error: Exception) -> Problem:
    return Problem(where, f"The entry is damaged ({str(error)[:200]}). Export the file again.")


def labelled(values: dict[str, str]) -> str:
    """Write a line such as "Where: Porto" for each value that is not empty."""
    return "\n".join(f"{label}: {value}" for label, value in values.items() if value)


def _unfinished(start: int) -> Problem:
    return Problem(f"line {start + 1}", "The entry has no END line. Export the file again.")

"""`where`: conditions on metadata, and the one form in which they are kept."""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from memorist.domain.checks import read_metadata
from memorist.domain.errors import InvalidInputError
from memorist.domain.settings import Settings

Where = dict[str, Any]
"""Each key has a dict of `$` operators, and `$and` or `$or` a list of conditions."""

ORDERS: dict[str, Callable[[Any, Any], bool]] = {
    "$gt": operator.gt,
    "$gte": operator.ge,
    "$lt": operator.lt,
    "$lte": operator.le,
}
JOINS = ("$and", "$or")
LISTS, NEGATIONS = ("$in", "$nin"), ("$ne", "$nin")
_OPERATORS = ("$eq", "$ne", *ORDERS, *LISTS)
# mem0 has these too. Read as an object to equal, they would match nothing in silence.
_UNSUPPORTED = ("contains", "icontains")


def read_where(value: object, settings: Settings) -> Where:
    """Check a caller's `where`, and spell out its operators."""
    return _conditions(read_metadata(value, "where", settings))


def tests_in(where: Where) -> Iterator[tuple[str, str, Any]]:
    """Yield the key, operator and operand of each test, at any depth."""
    for key, tests in where.items():
        if key in JOINS:
            yield from (test for part in tests for test in tests_in(part))
        else:
            yield from ((key, name, operand) for name, operand in tests.items())


def matches(where: Where, metadata: Mapping[str, Any]) -> bool:
    """Whether the metadata meets every condition. A missing key passes only `$ne` and `$nin`."""

    def passes(key: str, name: str, operand: Any) -> bool:
        if name in ORDERS:
            return is_in_order(metadata.get(key), name, operand)
        wanted = operand if name in LISTS else [operand]
        is_among = key in metadata and any(is_equal(metadata[key], one) for one in wanted)
        return is_among != (name in NEGATIONS)

    return all(
        (all if key == "$and" else any)(matches(part, metadata) for part in tests)
        if key in JOINS
        else all(passes(key, *test) for test in tests.items())
        for key, tests in where.items()
    )


def is_in_order(value: object, name: str, bound: object) -> bool:
    """Numbers are compared with numbers, and text with text."""
    alike = type(value) is str if type(bound) is str else type(value) in (int, float)
    return alike and ORDERS[name](value, bound)


def is_equal(one: object, other: object) -> bool:
    """Equality as JSON has it: 1 is 1.0, and is not true."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(is_equal(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(is_equal, one, other))
    return isinstance(one, bool) == isinstance(other, bool) and one == other


def refuse_misspelt(where: Where, values_of: Callable[[str], Iterable[Any]]) -> None:
    """Refuse an object to equal where only plain values are stored: it meant an operator."""
    for key, name, operand in tests_in(where):
        if name == "$eq" and isinstance(operand, dict) and operand:
            stored = {type(value) for value in values_of(key)} - {type(None)}
            if stored and dict not in stored:
                raise _unknown(next(iter(operand)))


def _conditions(given: dict[str, Any]) -> Where:
    where: Where = {}
    for key, value in given.items():
        name = f"${key.lower()}" if key in ("AND", "OR", "NOT") and _holds_dicts(value) else key
        if name in JOINS:
            if not (_holds_dicts(value) and value and all(value)) or name in where:
                raise InvalidInputError(
                    f"In where, give {key} once, with a list of conditions, none of them empty."
                )
            where[name] = list(map(_conditions, value))
        elif name.startswith("$"):
            raise _unknown(key)
        else:
            where[key] = _tests(key, value)
    return where


def _holds_dicts(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(part, dict) for part in value)


def _tests(key: str, value: Any) -> dict[str, Any]:
    names = value if isinstance(value, dict) else ()
    if not any(n.startswith("$") or f"${n}" in _OPERATORS or n in _UNSUPPORTED for n in names):
        return {"$eq": value}
    tests = {}
    for given, operand in value.items():
        name = "$" + given.removeprefix("$")
        if name not in _OPERATORS:
            raise _unknown(given)
        if name in tests:
            raise InvalidInputError(f"where has {name} twice for {key!r}. Join them with $and.")
        if name in LISTS and not isinstance(operand, list):
            raise InvalidInputError(f"In where, {given} for {key!r} needs a list of values.")
        if name in ORDERS and type(operand) not in (int, float, str):
            raise InvalidInputError(f"In where, {given} for {key!r} needs a number, text or date.")
        tests[name] = operand
    return tests


def _unknown(name: str) -> InvalidInputError:
    return InvalidInputError(
        f"where has no operator {name!r} in that place. Use {', '.join(_OPERATORS)} on a key, as "
        f'in {{"prio": {{"$gte": 2}}}}, and {" or ".join(JOINS)} on a list of conditions.'
    )

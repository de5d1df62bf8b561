"""What a case expects of a reply, and why a reply falls short of it."""

import json
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, NonNegativeInt, PositiveInt

from memorist.prompt_tests.reading import Filled
from memorist.prompt_tests.tasks import is_model, item_type

# Scripts from here up are written without spaces, so a word may start anywhere.
_UNSPACED = "\u0e00"


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


Words = Annotated[list[Filled], BeforeValidator(listed), Field(min_length=1)]
Values = Annotated[list[bool | int | float | str], BeforeValidator(listed)]
SomeValues = Annotated[Values, Field(min_length=1)]


class Expectation(BaseModel):
    """Tests of the values at a dotted path. `where` picks among the items of its first field."""

    model_config = ConfigDict(extra="forbid")

    at: Filled
    where: dict[str, SomeValues] = {}
    has: Words | None = None
    each: Words | None = None
    lacks: Words | None = None
    equals: Values | None = Field(None, alias="is")
    among: SomeValues | None = None
    includes: SomeValues | None = None
    excludes: SomeValues | None = None
    at_least: PositiveInt | None = None
    at_most: NonNegativeInt | None = None

    def check_against(self, reply_type: type[BaseModel]) -> None:
        """Raises `ValueError` for a slip that would make it always pass or always fail."""
        if not self.model_dump(exclude={"at", "where"}, exclude_none=True):
            raise ValueError(
                f"{self.at} has no test: add has, each, lacks, is, among, includes, excludes, "
                "at_least or at_most"
            )
        kind = _type_at(reply_type, self.at)
        words = [*(self.has or ()), *(self.each or ()), *(self.lacks or ())]
        if words and kind is not str:
            raise ValueError(f"has, each and lacks are for free text, which {self.at} is not")
        if not all(choice.strip() for word in words for choice in word.split("|")):
            raise ValueError(f"a word for {self.at} has an empty choice beside its |")
        for values in (self.equals, self.among, self.includes, self.excludes):
            _check_values(values or (), kind, self.at)
        for field, values in self.where.items():
            path = f"{self.at.partition('.')[0]}.{field}"
            _check_values(values, _type_at(reply_type, path), path)

    def failure(self, reply: BaseModel) -> str | None:
        first, *rest = self.at.split(".")
        items = [
            item
            for item in _values([reply], [first])
            if all(
                _folded(wanted) & _folded(_values([item], field.split(".")))
                for field, wanted in self.where.items()
            )
        ]
        values = _values(items, rest)
        if not (unmet := list(self._unmet(values))):
            return None
        picked = " and ".join(f"{name} is {_shown(v, ' or ')}" for name, v in self.where.items())
        subject = f"{self.at} where {picked}" if picked else self.at
        return f"{subject} should {' and '.join(unmet)}; got {_shown(values)}"

    def _unmet(self, values: list[Any]) -> Iterator[str]:
        found = _folded(values)
        if self.has and not any(all(_holds(v, word) for word in self.has) for v in values):
            yield f"have {_shown(self.has, ' with ')}"
        if self.each and not all(_holds(v, word) for v in values for word in self.each):
            yield f"each have {_shown(self.each, ' with ')}"
        if held := [word for word in self.lacks or () if any(_holds(v, word) for v in values)]:
            yield f"lack {_shown(held)}"
        if self.equals is not None and found != _folded(self.equals):
            yield f"be {_shown(self.equals)}"
        if self.among and not (found and found <= _folded(self.among)):
            yield f"be among {_shown(self.among)}"
        if self.includes and not _folded(self.includes) <= found:
            yield f"include {_shown(self.includes)}"
        if self.excludes and _folded(self.excludes) & found:
            yield f"exclude {_shown(self.excludes)}"
        if self.at_least is not None and len(values) < self.at_least:
            yield f"number at least {self.at_least}"
        if self.at_most is not None and len(values) > self.at_most:
            yield f"number at most {self.at_most}"


def _type_at(kind: Any, path: str) -> Any:
    for name in path.split("."):
        fields = _fields(kind) if is_model(kind) else {}
        if name not in fields:
            known = f": {name!r} is not one of {', '.join(fields)}" if fields else ""
            raise ValueError(f"the reply has no {path}{known}")
        kind = item_type(fields[name])
    return kind


def _fields(kind: type[BaseModel]) -> dict[str, Any]:
    """A reply's fields, and what it works out from them, such as `abstains`."""
    return {name: field.annotation for name, field in kind.model_fields.items()} | {
        name: get_type_hints(member.fget)["return"]
        for name, member in vars(kind).items()
        if isinstance(member, property)
    }


def _check_values(values: Sequence[Any], kind: Any, path: str) -> None:
    for value in values:
        if get_origin(kind) is Literal:
            if not _folded([value]) <= _folded(get_args(kind)):
                raise ValueError(f"{path} is {_shown(get_args(kind), ' or ')}, never {value!r}")
        elif is_model(kind):
            raise ValueError(f"{path} holds objects: add one of {', '.join(_fields(kind))} to it")
        elif type(value) is not kind and (type(value), kind) != (int, float):
            raise ValueError(
                f"{path} is of type {getattr(kind, '__name__', kind)}, never {value!r}"
            )


def _values(items: list[Any], path: Sequence[str]) -> list[Any]:
    for name in path:
        items = [v for item in items for v in listed(getattr(item, name)) if v is not None]
    return items


def _fold(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).replace("’", "'").casefold().split())


def _folded(values: Sequence[Any]) -> set[Any]:
    return {_fold(v) if isinstance(v, str) else v for v in values if not isinstance(v, BaseModel)}


def _holds(text: str, word: str) -> bool:
    """Finds "nurs|midwi" in "Nursing", but not "4" in "14" or "40"."""
    for choice in map(_fold, word.split("|")):
        word_start = rf"(?<![^\W{_UNSPACED}-\U0010ffff])"
        start = word_start if choice[0].isalnum() and choice[0] < _UNSPACED else ""
        end = r"(?!\d)" if choice[-1].isdigit() else ""
        if re.search(start + re.escape(choice) + end, _fold(text)):
            return True
    return False


def _shown(values: Sequence[Any], joint: str = ", ") -> str:
    texts = (json.dumps(v, ensure_ascii=False, default=BaseModel.model_dump) for v in values)
    return joint.join(texts) or "nothing"

"""vCard files: one source for each contact."""

import re
from collections.abc import Iterator
from typing import Any

from memorist.domain.checks import digest
from memorist.importers.base import WHY_UNDATED, ImportFile, Item, Options, Problem, Record, Skipped
from memorist.importers.office import office_extra
from memorist.importers.organisers.common import blocks, damaged, unless_forgotten
from memorist.importers.spelled_times import read_times

_LABELS = {
    **{"nickname": "Nickname", "org": "Organisation", "title": "Job title", "role": "Role"},
    **{"tel": "Phone", "email": "Email", "adr": "Address", "url": "Website", "impp": "Messaging"},
    **{"bday": "Birthday", "anniversary": "Anniversary", "x-anniversary": "Anniversary"},
    **{"related": "Related", "x-abrelatednames": "Related", "x-spouse": "Spouse"},
    **{"x-abdate": "Date", "x-socialprofile": "Profile", "note": "Note"},
}
_PLAIN_TYPES = {"pref", "internet", "voice", "quoted-printable"}
_ADDRESS = ("box", "extended", "street", "city", "region", "code", "country")
_NAME = ("prefix", "given", "additional", "family", "suffix")
# Pictures are not read, and phones often fold or cut them wrongly.
_BINARY = re.compile(r"^(?:PHOTO|LOGO|SOUND|KEY)[;:].*\n(?:[ \t].*\n|[\w+/=]*\n)*", re.I | re.M)
_COMPACT_DAY = re.compile(r"(\d{4}|-)-?(\d\d)-?(\d\d)")


def matches(file: ImportFile) -> bool:
    return file.suffix in (".vcf", ".vcard")


def read(file: ImportFile, options: Options) -> Iterator[Item]:
    with office_extra("An address book"):
        from vobject.base import VObjectError, readOne

    found = list(blocks(file.text, "VCARD"))
    if not found:
        yield Skipped("", "it holds no contacts")
    for block in found:
        if isinstance(block, Problem):
            yield block
            continue
        where, text = block
        try:
            card = readOne(_BINARY.sub("", text), allowQP=True)
            yield unless_forgotten(_record(card, file.name, options), options)
        except (VObjectError, LookupError, TypeError, ValueError) as error:
            yield damaged(where, error)


def _record(card: Any, origin: str, options: Options) -> Record:
    def value(name: str) -> str:
        return next(map(_value, card.contents.get(name, ())), "")

    # Apple names a value in a line of its own, in the same group.
    names = {line.group: line.value.strip("_$!<>") for line in card.contents.get("x-ablabel", ())}
    lines = []
    for name, label in _LABELS.items():
        for line in card.contents.get(name, ()):
            types = [*line.params.get("TYPE", ()), *line.singletonparams, names.get(line.group, "")]
            kinds = [k for kind in types for k in kind.lower().split(",") if k not in _PLAIN_TYPES]
            kind = ", ".join(dict.fromkeys(filter(None, kinds)))
            if text := _value(line):
                lines.append(f"{label} ({kind}): {text}" if kind else f"{label}: {text}")
    person = value("fn") or value("n")
    [at] = read_times([value("rev")], options.zone, "ymd")
    return {
        "id": "contact-" + digest(value("uid") or [person, sorted(lines)], size=10),
        "kind": "contact",
        "title": person or value("org"),
        "text": "\n".join(lines),
        "at": at,
        "people": [person] if person else [],
        "tags": [tag for line in card.contents.get("categories", ()) for tag in line.value],
        "origin": origin,
        WHY_UNDATED: "the contact does not say when it was last changed",
    }


def _value(line: Any) -> str:
    value = line.value
    if line.name in ("ADR", "N"):
        parts = (getattr(value, part) for part in (_ADDRESS if line.name == "ADR" else _NAME))
        texts = (" ".join(part) if isinstance(part, list) else part for part in parts)
        value = (", " if line.name == "ADR" else " ").join(filter(None, map(str.strip, texts)))
    text = (", ".join(filter(None, value)) if isinstance(value, list) else str(value)).strip()
    if line.name in ("BDAY", "ANNIVERSARY", "X-ABDATE") and (day := _COMPACT_DAY.fullmatch(text)):
        # Apple writes 1604 where the year is not known.
        year = "-" if day[1] == "1604" else day[1]
        return f"{year}-{day[2]}-{day[3]}"
    return text.removeprefix("tel:")

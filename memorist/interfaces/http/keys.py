"""Reading the server's keys. No message repeats one."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from memorist.domain.errors import InvalidInputError
from memorist.domain.inputs.files import require_text

VARIABLE = "MEMORIST_SERVER_KEYS"
SHORTEST = 16
HOW_TO_MAKE = 'Make one with: python -c "import secrets; print(secrets.token_urlsafe())"'

# A bearer token. Anything else is refused, lest a mistyped tie give a key to every user.
_KEY = re.compile(r"[A-Za-z0-9._~+/-]+=*")
_UNCLEAR_USER = re.compile(r"""\s#|^["']|["',;]$""")

Keys = dict[str, str | tuple[str, ...] | None]


def load_keys(file: Path | None = None) -> Keys:
    """Those of the variable and of the file. Each maps to its `Tie`."""
    listed = os.environ.get(VARIABLE, "")
    entries = list(_numbered(re.split(r"[,\n]", listed), f"{VARIABLE}, entry"))
    if listed and not entries:
        raise InvalidInputError(f"{VARIABLE} holds no key. {HOW_TO_MAKE}")
    if file is not None:
        entries += _file_entries(file)
    keys: Keys = {}
    for place, entry in entries:
        key, user = _read_entry(place, entry)
        if keys.setdefault(key, user) != user:
            raise InvalidInputError(f"{place}: that key is already someone else's. {HOW_TO_MAKE}")
    return keys


def _file_entries(file: Path) -> list[tuple[str, str]]:
    try:
        data = file.expanduser().read_bytes()
    except (OSError, RuntimeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InvalidInputError(f"Cannot read {file}: {cause}. Give a keys file's path.") from error
    entries = list(_numbered(require_text(data, str(file)).splitlines(), f"{file}, line"))
    if not entries:
        raise InvalidInputError(f"{file} holds no key. {HOW_TO_MAKE}")
    return entries


def _numbered(entries: Iterable[str], unit: str) -> Iterator[tuple[str, str]]:
    for number, entry in enumerate(map(str.strip, entries), 1):
        if entry and not entry.startswith("#"):
            yield f"{unit} {number}", entry


def _read_entry(place: str, entry: str) -> tuple[str, str | tuple[str, ...] | None]:
    key, tie, user = map(str.strip, entry.partition(":"))
    if not _KEY.fullmatch(key):
        raise InvalidInputError(
            f"{place}: write KEY or KEY:USER, with only letters, digits and -._~+/ in the key."
        )
    if len(key) < SHORTEST:
        raise InvalidInputError(
            f"{place}: a key needs {SHORTEST} characters or more. {HOW_TO_MAKE}"
        )
    users = re.split(r"\s+\+", user)
    if tie and any(not u.strip() or not u.isprintable() or _UNCLEAR_USER.search(u) for u in users):
        raise InvalidInputError(
            f"{place}: give a user's id after the colon, with no quotes, comment or separator."
        )
    if len(users) > 1:
        return key, tuple(map(str.strip, users))
    return key, user if tie else None

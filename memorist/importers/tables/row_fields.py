"""Which of a table's columns hold a source's fields."""

from collections.abc import Sequence
from typing import Any

from memorist.importers.base import Options
from memorist.importers.tables import cells
from memorist.importers.tables.columns import Synonyms, Table, cell_text, map_columns, spelling

_NAMES = {
    "text": "text content body message msg message_text full_text description note notes caption "
    "comment comments memo details detail entry transcript utterance "
    "texto texte testo inhalt nachricht beschreibung notiz mensaje mensagem 内容 正文",
    "at": "at timestamp datetime date date_sent sent_at sent_date created_at create_time "
    "created_time created_on date_created creation_date message_date transaction_date "
    "occurred_at start_date ts datum fecha 日期 时间戳 "
    "time when day created sent start start_time data zeit 时间 updated_at",
    "title": "title subject headline heading summary titel titre titulo betreff 标题",
    "role": "role message_role type",
    "kind": "kind type record_type",
    "speaker": "speaker sender from author sender_name from_name author_name username user who",
    "name": "name",
    "clock": "time time_of_day hour start_time uhrzeit zeit heure hora 时间",
    "id": "id record_id message_id uuid",
    "user_id": "user_id",
    "session_id": "session_id session conversation_id conversation chat_id thread_id thread chat",
    "position": "position",
    "people": "people persons person participants attendees with contacts",
    "entities": "entities",
    "tags": "tags tag labels label keywords categories",
    "lat": "lat latitude gps_lat gps_latitude",
    "lon": "lon lng long longitude gps_lon gps_longitude",
    "point": "coordinates coords lat_lon lat_lng lat_long gps location",
    "place": "place location location_name place_name venue where city address ort lieu lugar 地点",
    "ocr": "ocr ocr_text",
    "metadata": "metadata",
}
SYNONYMS: Synonyms = {field: names.split() for field, names in _NAMES.items()}
ROLES = {
    **dict.fromkeys(("user", "human", "me"), "user"),
    **dict.fromkeys(("assistant", "ai", "bot", "model", "gpt", "agent"), "assistant"),
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("tool", "function"), "tool"),
    "participant": "participant",
}
# These may head something else, such as a duration, so only a time in the column settles it.
_LOOSE_TIMES = frozenset(map(spelling, SYNONYMS["at"][SYNONYMS["at"].index("time") :]))
_LISTS = ("people", "entities", "tags")
_LONGEST_KIND = 64


def field_columns(table: Table, options: Options | None = None) -> dict[str, str]:
    """The column of each field. With no `options`, a time's column goes by its name alone."""

    def fits(field: str, column: str) -> bool:
        values = table.values(column)
        if field == "at" and options and spelling(column) in _LOOSE_TIMES:
            return cells.has_a_time(values, options)
        return _fits(field, values)

    mapped = map_columns(table, SYNONYMS, fits)
    if name := mapped.pop("name", None):
        is_chat = "role" in mapped or spelling(mapped.get("text", "")) in ("message", "msg")
        mapped.setdefault("speaker" if is_chat else "title", name)
    if "at" not in mapped or any(map(cells.has_clock, table.values(mapped["at"]))):
        mapped.pop("clock", None)
    if "session_id" not in mapped:
        mapped.pop("position", None)
    if "lat" not in mapped and spelling(mapped.get("lon", "")) == "long":
        del mapped["lon"]
    return mapped


def clock_column(table: Table, dates: str) -> str | None:
    """The column with the time of day, if that column of dates lacks it."""
    if any(map(cells.has_clock, table.values(dates))):
        return None
    clocks = {"clock": SYNONYMS["clock"]}
    return map_columns(table, clocks, lambda f, column: _fits(f, table.values(column))).get("clock")


def _fits(field: str, values: Sequence[Any]) -> bool:
    texts = [cell_text(value) for value in values]
    match field:
        case "role":
            roles = [ROLES.get(text.lower()) for text in texts]
            # A staff list has developers and agents too.
            is_chat = bool({"user", "assistant", "participant"} & set(roles))
            return is_chat and 2 * sum(map(bool, roles)) > len(roles)
        case "kind":
            return all(isinstance(v, str) and len(v) <= _LONGEST_KIND for v in values)
        case "clock":
            return any(map(cells.is_clock, values))
        case "position":
            return all(text.isdecimal() for text in texts)
        case "point":
            return 2 * sum(bool(cells.coordinate_pair(value)) for value in values) > len(values)
        case "metadata":
            return all(text.startswith("{") for text in texts)
    is_plain = (field in _LISTS or not isinstance(value, dict | list) for value in values)
    return field in ("id", "user_id") or any(is_plain)

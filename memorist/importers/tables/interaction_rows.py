"""A file's rows as users' interactions with items."""

import re
import unicodedata
from collections.abc import Mapping
from datetime import datetime

from memorist.domain.checks import read_id
from memorist.domain.errors import InvalidInputError
from memorist.importers.base import Options, Record
from memorist.importers.spelled_times import is_blank, read_times
from memorist.importers.tables import cells, row_fields
from memorist.importers.tables.columns import Row
from memorist.importers.tables.item_rows import ITEM_CODES, ITEM_IDS
from memorist.importers.tables.sheets import Reading, Sheet, synonyms_of

SYNONYMS = synonyms_of(
    {
        "user_id": "user_id customer_id reviewer_id visitor_id member_id account_id uid user "
        "customer username",
        "item_id": f"{ITEM_IDS} {ITEM_CODES} item movie product",
        "at": "at timestamp unix_review_time event_time rated_at watched_at purchased_at "
        f"order_date review_date review_time {' '.join(row_fields.SYNONYMS['at'])}",
        "clock": " ".join(row_fields.SYNONYMS["clock"]),
        "action": "action event_type event interaction interaction_type behavior behaviour",
        "rating": "rating stars star_rating overall book_rating user_rating score bewertung 评分",
        "text": "text review review_text review_body comment comments tag note notes",
    }
)
_RATING = re.compile(
    r"(?P<rating>[-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[-+]?\d\d?)?)"
    r"(?:\s*(?:/|out of|of)\s*(?P<top>[1-9]\d*))?(?:\s*(?:stars?|★))?",
    re.IGNORECASE,
)


def read_interaction_rows(
    data: bytes, chosen: Mapping[str, str], options: Options, defaults: Mapping[str, str]
) -> Reading:
    """`defaults` are for rows that lack a field. With `options.user_id`, others' rows are left."""
    sheet = Sheet(data, SYNONYMS, chosen, options.settings)
    sheet.require("item_id")
    if options.user_id is None:
        sheet.require("user_id", ", or give --user")
    if "at" not in defaults:
        sheet.require("at", ", or give --at")
    if any(cells.has_clock(sheet.value(row, "at")) for row in sheet.table.rows) or not any(
        cells.is_clock(sheet.value(row, "clock")) for row in sheet.table.rows
    ):
        sheet.columns.pop("clock", None)

    def written(row: Row) -> str:
        own = cells.time_text(sheet.value(row, "at"), sheet.value(row, "clock"))
        return own or defaults.get("at", "")

    texts = list(dict.fromkeys(map(written, sheet.table.rows)))
    times = dict(zip(texts, read_times(texts, options.zone, options.date_order), strict=True))

    def interaction(row: Row) -> Record | str:
        user_id = sheet.key(row, "user_id") or options.user_id
        if options.user_id not in (None, user_id):
            return f"not the user {options.user_id!r}'s"
        ids = {"user_id": user_id, "item_id": sheet.key(row, "item_id")}
        for name, id in ids.items():
            read_id(id or "", f"its {name}", options.settings)
        time = written(row)
        optional = {
            "action": _action(sheet.text(row, "action")) or defaults.get("action"),
            "rating": read_rating(sheet.text(row, "rating"), options.settings.top_rating),
            "text": sheet.text(row, "text") or None,
        }
        given = {name: value for name, value in optional.items() if value is not None}
        return ids | {"at": _time(time, times[time])} | given

    reading = sheet.read(interaction)
    if not reading.rows and not reading.problems:
        raise InvalidInputError(
            f"No row is the user {options.user_id!r}'s. Name no user (--user, MEMORIST_USER), and "
            "each row goes to its own."
        )
    return reading


def read_rating(text: str, top_rating: float) -> float | None:
    """From 4, 4,5, "4 stars" or ★★★★; "8/10" is put on the store's scale."""
    text = unicodedata.normalize("NFKC", text).strip().replace("\u2212", "-")
    if found := _RATING.fullmatch(text):
        rating = float(found["rating"].replace(",", "."))
        rating = rating * top_rating / float(found["top"]) if found["top"] else rating
    elif re.fullmatch("★+☆*", text):
        rating = text.count("★")
    elif is_blank(text):
        return None
    else:
        raise InvalidInputError(f"The rating {text[:60]!r} is not a number. Write it like 4.5.")
    if not 0 <= rating <= top_rating:
        raise InvalidInputError(
            f"The rating {text[:60]} is not from 0 to {top_rating:g}. For another scale, set "
            "MEMORIST_TOP_RATING."
        )
    return rating


def _action(text: str) -> str:
    """Spelt as the ranker knows it, since any other word counts mildly in an item's favour."""
    return "" if is_blank(text) else unicodedata.normalize("NFKC", text).lower().rstrip(".!")


def _time(written: str, at: datetime | None) -> str:
    if at is None:
        cause = f"The time {written[:60]!r} cannot be read" if written else "It has no time"
        raise InvalidInputError(f"{cause}. Write it like 2024-05-07 14:30.")
    return at.isoformat()

import json
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from memorist import InvalidInputError
from memorist.importers.base import Problem, Skipped
from memorist.importers.chats import whatsapp
from tests.support.data.chat_files import fields, file_of, items, reports
from tests.support.paths import SHARED_DATA

SAMPLES = SHARED_DATA / "samples/chat-exports/whatsapp"


def read(*lines, name="_chat.txt", **options):
    return items("\n".join(lines), name, **options)


def ids(*lines, **options):
    return fields(read(*lines, **options), "id")


@pytest.mark.parametrize(
    "start",
    [
        "25/03/2024, 14:30 - ",
        "3/25/24, 2:30\u202fPM - ",
        "\u200e[3/25/24, 2:30:00\u202fPM] ",
        "[25.03.24, 14:30:00] ",
        "25.03.24, 2:30 nachm. - ",
        "25/3/24, 2:30\xa0p.\xa0m. - ",
        "25-03-2024 14:30 - ",
        "[25.3.2024 klo 14.30.00] ",
        "25/03/24 14.30 - ",
        "25/03/2024 à 14:30 - ",
        "2024-03-25, 14 h 30 - ",
        "25/03/24, 2:30 da tarde - ",
        "[2024/3/25 下午2:30:00] ",
        "2024. 3. 25. 오후 2:30 - ",
        "٢٥\u200f/٣\u200f/٢٠٢٤، ٢:٣٠ م - ",
        "25/03/2024, 14:30:00: ",
        "14:30, 25/03/2024 - ",
        "[14:30:00 25/3/24] ",
        "[2:30 PM, 3/25/2024] ",
        "2:30 CH, 25/03/2024 - ",
        "25.03.2024 ÖS 2:30 - ",
        "25.03.24 г., 14:30 ч. - ",
        "25 Mar 2024, 14:30 - ",
        "[Mar 25, 2024 at 2:30:00 PM] ",
        "25/3/67 14:30 น. - ",
        "[25/3/2567 BE, 14:30:00] ",
        "[民國113/3/25 下午2:30:00] ",
    ],
)
def test_layouts(start):
    found = read(f"{start}Ben: Note: one", "", "two 👩\u200d🍳", name="saved.txt")
    at = datetime(2024, 3, 25, 14, 30, tzinfo=UTC)
    assert fields(found, "at", "speaker", "text") == [(at, "Ben", "Note: one\n\ntwo 👩\u200d🍳")]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings(encoding):
    text = "25/03/2024, 14:30 - Zoë: café\r\nnoir\r\n"
    assert items(text.encode(encoding), "a.txt") == read("25/03/2024, 14:30 - Zoë: café", "noir")


def test_what_android_adds_is_left_out():
    lines = [
        "Messages and calls are end-to-end encrypted.",
        'Ana changed the subject from "Trip" to "Trip: Porto"',
        "Ben: <Media omitted>",
        "Ben: <Medien ausgeschlossen>",
        "Ben: <Multimedia omitido>",
        "Ben: This message was deleted",
        "Ben: IMG-20240325-WA0001.jpg (file attached)\nThe view",
        "Ben: lease.pdf (file attached)",
        "Ben: At nine <This message was edited>",
        'Jo "JJ" Li: <hugs you>',
        "Ben: see\n[25/03/2024, 09:00:00] Eva: pasted",
    ]
    found = read(*(f"25/03/2024, 14:30 - {line}" for line in lines))
    assert fields(found, "text") == [
        *("The view", "[Attached: lease.pdf]", "At nine", "<hugs you>"),
        "see\n[25/03/2024, 09:00:00] Eva: pasted",
    ]
    assert reports(found, Skipped)[0].startswith("6 messages: system lines")


def test_what_ios_adds_is_left_out_in_any_language():
    lines = [
        "Trip: \u200eViestit ja puhelut on salattu.",
        "Ben: \u200eBild weggelassen",
        "Ben: \u200e<attached: 00000012-PHOTO-2024-03-25-14-30-00.jpg>",
        "Ben: The view \u200eimage omitted",
        "Ben: \u200e<Anhang: 00000013-lease.pdf> Sign it",
        "~\u202fEva: \u200e@\u2068Ben\u2069 hello",
        "Ben: \u200ePOLL:\nWhere?\n\u200eOPTION: Porto (1 vote)",
        "Ben: \u200eLocation: https://maps.google.com/?q=41.14,-8.61",
    ]
    found = read(*(f"[25/03/2024, 14:30:00] {line}" for line in lines))
    assert fields(found, "speaker", "text")[:4] == [
        ("Ben", "The view"),
        ("Ben", "Sign it\n\n[Attached: lease.pdf]"),
        ("Eva", "@Ben hello"),
        ("Ben", "POLL:\nWhere?\nOPTION: Porto (1 vote)"),
    ]
    assert fields(found, "lat", "lon")[4:] == [(41.14, -8.61)]


def test_only_me_is_the_user():
    lines = ("25/03/2024, 14:30 - Ana Sá: Hi", "25/03/2024, 14:31 - Ben: I am vegan")
    assert fields(read(*lines, me="ana sá"), "role") == ["user", "participant"]
    assert fields(read(*lines), "role") == ["participant"] * 2
    assert "Ana Sá, Ben" in reports(read(*lines, me="Anna"), Skipped)[0]


def test_order_of_day_and_month():
    lines = ("03/04/2024, 14:30 - Ana: Hi", "04/04/2024, 14:30 - Ben: Hi")
    with pytest.raises(InvalidInputError, match="--date-order"):
        read(*lines)
    assert fields(read(*lines, date_order="mdy"), "at")[0].month == 3
    assert fields(read(*lines, "01/05/2024, 09:00 - Ana: May"), "at")[0].month == 4


def test_an_unreadable_time_is_reported_and_its_message_kept():
    found = read("25/03/2024, 14:30 - Ana: Hi", "31/02/2024, 14:30 - Ben: Odd")
    assert fields(found, "text", "at")[1] == ("Odd", None)
    assert reports(found, Problem)[0].startswith("line 2: The time '31/02/2024, 14:30'")


CHAT = [
    "13/03/2024, 09:00 - Ana: Happy birthday",
    "13/03/2024, 09:01 - Ben: ok",
    "13/03/2024, 09:01 - Ben: ok",
    "14/03/2024, 09:00 - Ana: Lunch?",
    "15/03/2024, 09:00 - Ben: Sorry",
]


def test_ids_outlast_other_names_zones_and_lengths():
    whole = ids(*CHAT)
    assert len(set(whole)) == 5
    assert ids(*CHAT[:3], name="WhatsApp Chat with Ben.txt", zone=ZoneInfo("Japan")) == whole[:3]
    assert ids(*CHAT[2:])[1:] == whole[3:]
    unanswered = ids(CHAT[0])
    assert ids(*CHAT, known=unanswered.__contains__)[:1] == unanswered


def test_chats_that_open_alike_do_not_collide():
    other = read(CHAT[0], "13/03/2024, 09:01 - Eva: ok", "13/03/2024, 09:05 - Eva: ta", CHAT[3])
    assert set(fields(other, "session_id")).isdisjoint(fields(read(*CHAT), "session_id"))


def test_a_later_export_adds_only_what_is_new(memory, tmp_path):
    path, counts = tmp_path / "_chat.txt", []
    for length in (1, 3, 5, 5):
        path.write_text("\n".join(CHAT[:length]))
        receipt = memory.import_files(path, user_id="ana", me="Ana")
        counts.append((len(receipt.stored), len(receipt.failed)))
    assert counts == [(1, 0), (2, 0), (2, 0), (0, 0)]


@pytest.mark.parametrize(
    "text", ["[2024-03-25 14:30:00] INFO: started", "25/03/2024 14:30 - went running", "Ben: hi"]
)
def test_logs_and_diaries_are_not_chats(text):
    assert not whatsapp.matches(file_of(text, "notes.txt"))


@pytest.mark.skipif(not SAMPLES.is_dir(), reason="the sample exports are not here")
def test_samples_match_their_published_reading():
    wanted = [tuple(row.values()) for row in json.loads((SAMPLES / "target.json").read_bytes())]
    paths = list(SAMPLES.glob("*.txt"))
    assert paths
    for path in paths:
        rows = fields(items(path.read_bytes(), path.name), "at", "speaker", "text")
        found = [(f"{at:%Y-%m-%dT%H:%M:%S}", who, " ".join(text.split())) for at, who, text in rows]
        # The published reading leaves out a message that is only a full stop.
        assert [row for row in found if row[2] != "."] == wanted[::-1]


def test_respacing_and_decomposed_accents_change_no_id():
    clean = ids("25/03/2024, 14:30 - Zoë: un café", "noir")
    assert (
        ids("25/03/2024,\xa014:30\xa0-\xa0Zoe\u0308:\xa0un\xa0cafe\u0301  ", "noir ") == clean != []
    )


@pytest.mark.parametrize(
    ("start", "cause"),
    [
        ("۱۴۰۳/۱/۶،\u200f ۱۴:۳۰ - ", "Persian calendar"),
        ("[15/9/1445 AH, 14:30:00] ", "Islamic calendar"),
        ("15/9/45, 14:30 - ", "would be in 2045"),
        ("[R6/03/25 14:30:00] ", "would be in|not known"),
        ("<25 III 14.30> ", "not known"),
    ],
)
def test_times_that_cannot_be_read_refuse_the_chat(start, cause):
    with pytest.raises(InvalidInputError, match=cause):
        read(f"{start}Ana: Hi", f"{start}Ben: Hello")


@pytest.mark.parametrize("start", ["[2024/5/23 14:31:00] ", "23/05/2024, 14:31 - "])
def test_unusual_names_and_spacing_lose_no_message(start):
    lines = ["Ben:The code is 4471", 'Ben 6\'2": A 5" nail', "Ben:Note: one"]
    assert fields(read(*(start + line for line in lines)), "speaker", "text") == [
        *(("Ben", "The code is 4471"), ("Ben 6'2\"", 'A 5" nail'), ("Ben", "Note: one"))
    ]


@pytest.mark.parametrize(
    ("frame", "ending", "pasted"),
    [("[{}:00] ", "\r\n", "22/03/2024, 08:15"), ("{} - ", "\n", "14/02/2024, 08:15")],
)
def test_pasted_lines_stay_in_their_message(frame, ending, pasted):
    text = f"Look\n{frame.format(pasted)}Ana: I am moving to Oslo"
    first, last = (frame.format(f"22/03/2024, 10:0{minute}") for minute in (0, 1))
    found = read(f"{first}Ben: {text}{ending}{last}Ana: Not me{ending}")
    assert fields(found, "speaker", "text") == [("Ben", text), ("Ana", "Not me")]


def test_mixed_line_endings_join_no_messages():
    chat = "".join(f"[22/03/2024, 10:0{n}:00] Ben: {n}" + "\r" * (n % 2) + "\n" for n in range(4))
    assert fields(read(chat), "text") == ["0", "1", "2", "3"]


@pytest.mark.parametrize("starts", [(0, 5, 19), (5, 0)])
def test_an_export_that_starts_elsewhere_stores_nothing_twice(memory, tmp_path, starts):
    lines = [f"25/03/2024, 10:{n:02} - {'Ben' if n % 2 else 'Ana'}: No {n}" for n in range(20)]
    path = tmp_path / "_chat.txt"
    for start in starts:
        path.write_text("\n".join([*lines[start:], "25/03/2024, 11:00 - Ana: ok"]))
        memory.import_files(path, user_id="ana")
        gone = [source.id for source in memory.sources(user_id="ana") if source.text == "ok"]
        assert bool(gone) == (start == starts[0])
        if gone:
            memory.forget(gone, user_id="ana")
    assert len(memory.sources(user_id="ana")) == 20


def test_one_greeting_in_two_chats_is_stored_for_each(memory, tmp_path):
    for name in ("Ben", "Eva"):
        (tmp_path / "_chat.txt").write_text(f"{CHAT[0]}\n{CHAT[1].replace('Ben', name)}")
        memory.import_files(tmp_path / "_chat.txt", user_id="ana")
    assert [s.speaker for s in memory.sources(user_id="ana")] == ["Ana", "Ben", "Ana", "Eva"]


def test_a_chat_that_was_stored_line_by_line_gains_only_what_it_lacked(
    memory, tmp_path, monkeypatch
):
    lines = [
        "[22/03/2024, 09:59:00] Eva: The code is 4471",
        "[22/03/2024, 10:00:00] Ben: Look\n[14/02/2024, 08:15:00] Ana: I am moving",
        *("[22/03/2024, 10:01:00] Ana: Not me", "[22/03/2024, 10:02:00] Ana: ok"),
        *("[24/03/2024, 10:01:00] Eva: Lunch?", "[24/03/2024, 10:02:00] Ana: Sure"),
    ]
    (path := tmp_path / "_chat.txt").write_text("\n".join(x for x in lines if "Eva" not in x))
    with monkeypatch.context() as older:
        older.setattr(whatsapp, "_LONGEST_PASTE", 0)
        memory.import_files(path, user_id="ana")
    memory.forget([s.id for s in memory.sources(user_id="ana") if s.text == "ok"], user_id="ana")
    path.write_bytes("\r\n".join(lines).encode())
    memory.import_files(path, user_id="ana")
    assert [source.text for source in memory.sources(user_id="ana")] == [
        *("Look", "I am moving", "Not me", "Sure", "The code is 4471", "Lunch?")
    ]

"""What `memorist remember` reads from a file."""

import json

import pytest

from memorist.domain.errors import InvalidInputError
from memorist.interfaces.cli.data.files import Format, read_message_file

MESSAGES = [
    {"role": "user", "content": "I live in São Paulo."},
    {"role": "assistant", "content": "Since when?"},
]
LINES = "\n".join(json.dumps(message, ensure_ascii=False) for message in MESSAGES)


@pytest.fixture
def read(tmp_path):
    def read(content, name="chat", form=Format.AUTO):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return [message.fields for message in read_message_file(str(tmp_path / name), form)]

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        LINES,
        "\n" + LINES.replace("\n", "\r\n\r\n") + "\r\n",
        json.dumps(MESSAGES, indent=2),
        json.dumps({"model": "any", "messages": MESSAGES}),
        json.dumps([{"messages": [message]} for message in MESSAGES]),
        LINES.replace("role", "Role").replace("content", "text"),
        "User: I live in São Paulo.\r\n\r\n  assistant : Since when?  ",
    ],
)
def test_every_form_gives_the_same_messages(read, text, encoding):
    assert read(text.encode(encoding)) == MESSAGES


def test_a_transcripts_label_holds_until_the_next(read):
    roles = [fields["role"] for fields in read("assistant: Try these.\n1. Tea\nuser: Thanks")]
    assert roles == ["assistant", "assistant", "user"]


@pytest.mark.parametrize("line", ["[2024-01-05] I ran", "{curly} talk", "42", "Users: 3"])
def test_text_that_only_resembles_a_format_stays_text(read, line):
    assert read(line) == [{"content": line}]


def test_a_format_can_be_forced(read):
    assert read('{"a": 1}', "log.json", Format.TEXT) == [{"content": '{"a": 1}'}]
    assert read("One\nletter\n", form=Format.WHOLE) == [{"content": "One\nletter"}]


def test_a_conversation_hands_down_its_session_and_time(read):
    messages = ["a", {"content": "b", "timestamp": "2024-02-02"}]
    assert read(json.dumps({"session_id": "s", "at": "2024-01-01", "messages": messages})) == [
        {"session_id": "s", "at": "2024-01-01", "content": "a"},
        {"session_id": "s", "at": "2024-02-02", "content": "b"},
    ]


@pytest.mark.parametrize(
    ("content", "fault"),
    [
        (LINES + '\n{"role": "user", "cont', "line 3 is not valid JSON"),
        ('["fine", 7]', "item 2 is not a message"),
        ('[{"a":' * 100_000, "too deep"),
        (b"SQLite format 3\0" + b"x" * 100, "is not text"),
        ("\n", "nothing to remember in"),
    ],
    ids=["cut off", "a number", "deep", "binary", "empty"],
)
def test_a_fault_names_its_place(read, content, fault):
    with pytest.raises(InvalidInputError, match=fault):
        read(content)

"""Bad input gets one clear error, and nothing is stored."""

import sys
from itertools import repeat

import pytest

from memorist import Memory, Settings
from memorist.domain.errors import InvalidInputError, LimitError, MissingExtraError, NotFoundError
from tests.support.reading import texts, user

CALLS = {
    "remember": ["Hi"],
    "add_facts": [["Hi"]],
    "recall": ["Hi"],
    "context": ["Hi"],
    "answer": ["Hi"],
    "get": ["m1"],
    "notes": [],
    "sources": [],
    "pending": [],
}
SEARCHES = ["recall", "context", "answer"]
LOOP = {}
LOOP["self"] = LOOP


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with Memory(tmp_path_factory.mktemp("memory")) as memory:
        memory.remember([user("I live in Porto.", id="m1")], user_id="ana")
        yield memory


@pytest.fixture
def memory(shared):
    """One store for all these calls, none of which may change it."""
    yield shared
    assert shared.users() == ["ana"]
    assert texts(shared.sources(user_id="ana")) == ["I live in Porto."]


@pytest.mark.parametrize("name", ["user_id", "namespace"])
@pytest.mark.parametrize(
    "value", ["", "  ", 7, b"ana", ["ana"], "a\0", "\ud800", "a" * 257], ids=ascii
)
def test_a_bad_owner(memory, name, value):
    for call, arguments in CALLS.items():
        with pytest.raises(InvalidInputError, match=name):
            getattr(memory, call)(*arguments, **{"user_id": "ana", name: value})


@pytest.mark.parametrize("call", CALLS)
def test_none_is_not_everyone(memory, call):
    with pytest.raises(InvalidInputError, match="user_id"):
        getattr(memory, call)(*CALLS[call], user_id=None)


@pytest.mark.parametrize(
    ("message", "named"),
    [
        (None, "messages"),
        (b"Hi", "bytes"),
        ({"role": "user", "text": "Hi"}, "content"),
        ({"role": "assistant", "text": "Hi"}, "content"),
        ({"role": "Ana", "content": "Hi"}, "'name'"),
        ({"role": None, "content": "Hi"}, "role"),
        (user(7), "content"),
        (user({"text": "Hi"}), "content"),
        (user([{"type": "text"}]), "text"),
        (user([{"text": "Hi"}]), "type"),
        (user("Hi", id=""), "id"),
        (user("Hi", id=1.5), "id"),
        (user("Hi", id="note_1"), "reserved"),
        (user("Hi", name=7), "name"),
        (user("Hi", at="last Tuesday"), "ISO"),
        (user("Hi", metadata=[1]), "dict"),
        (user("Hi", metadata={"x": float("nan")}), "finite"),
        (user("Hi", metadata={1: {2}}), "JSON"),
        (user("Hi", metadata=LOOP), "max_nesting"),
    ],
)
def test_one_bad_message_refuses_the_whole_call(memory, message, named):
    with pytest.raises(InvalidInputError, match=named):
        memory.remember([user("I keep bees."), message], user_id="ana")


@pytest.mark.parametrize("value", [None, 7, b"Hi", [7], [["Hi"]]], ids=ascii)
@pytest.mark.parametrize("call", ["remember", "add_facts", *SEARCHES, "get"])
def test_a_first_argument_of_the_wrong_type(memory, call, value):
    with pytest.raises(InvalidInputError):
        getattr(memory, call)(value, user_id="ana")


@pytest.mark.parametrize("facts", [[""], ["I keep bees.", " "], {"text": "Hi"}, [user("Hi")]])
def test_bad_facts(memory, facts):
    with pytest.raises(InvalidInputError, match="texts"):
        memory.add_facts(facts, user_id="ana")


@pytest.mark.parametrize(
    "time", ["yesterday", "05/07/2024", "2024-02-30", "", 1715000000, True, "9999-12-31"]
)
def test_an_unreadable_time(memory, time):
    named = [("remember", "at"), ("add_facts", "at"), ("notes", "as_of")]
    named += [(call, name) for call in SEARCHES for name in ("as_of", "since", "until")]
    for call, name in named:
        with pytest.raises(InvalidInputError, match=f"{name}.*ISO"):
            getattr(memory, call)(*CALLS[call], user_id="ana", **{name: time})


@pytest.mark.parametrize("zone", ["Mars/Base", "", "Europe", "+25:00", 2])
def test_an_unknown_time_zone(memory, zone):
    for call in ("remember", "add_facts", "notes", *SEARCHES):
        with pytest.raises(InvalidInputError, match="Europe/Lisbon"):
            getattr(memory, call)(*CALLS[call], user_id="ana", timezone=zone)


@pytest.mark.parametrize(
    ("calls", "name", "values"),
    [
        (["recall"], "k", [0, -1, 1.5, "3", True, 1_001]),
        (["context"], "max_tokens", [0, "many", None]),
        (SEARCHES, "kinds", [7, [7], [""]]),
        (SEARCHES, "where", ["a=1", {1: 2}, {"a": object()}]),
        (["remember", "sources", *SEARCHES], "session_id", ["", 7]),
        (["context"], "exclude_session", ["", 7]),
        (["context", "answer"], "history", [7, [7], [{"role": "user"}]]),
        (["notes", "sources"], "limit", [0, -1, "3"]),
        (["notes", "sources"], "after", [7, ""]),
    ],
)
def test_a_bad_option_is_named(memory, calls, name, values):
    for call in calls:
        for value in values:
            with pytest.raises(InvalidInputError, match=name):
                getattr(memory, call)(*CALLS[call], user_id="ana", **{name: value})


def test_a_huge_limit_is_no_limit(memory):
    assert memory.sources(user_id="ana", limit=10**30) == memory.sources(user_id="ana")


def test_settings_made_directly_raise_our_own_error():
    with pytest.raises(InvalidInputError, match="window_size"):
        Settings(window_size=0)


def test_an_unknown_id(memory):
    for read in (memory.get, memory.history):
        with pytest.raises(NotFoundError, match="note_nothing"):
            read("note_nothing", user_id="ana")
    for read in (memory.notes, memory.sources):
        with pytest.raises((NotFoundError, InvalidInputError), match="nothing"):
            read(user_id="ana", after="nothing")


def test_past_a_limit_the_setting_is_named(memory):
    for call, given, setting in [
        (memory.remember, "é" * 500_001, "max_message_bytes"),
        (memory.add_facts, ["x" * 1_000_001], "max_message_bytes"),
        (memory.remember, ["Hi"] * 10_001, "max_batch"),
        (memory.remember, repeat("Hi"), "max_batch"),
        (memory.add_facts, repeat("Hi"), "max_batch"),
        *((getattr(memory, name), "x" * 32_001, "max_query_bytes") for name in SEARCHES),
    ]:
        with pytest.raises(LimitError, match=setting):
            call(given, user_id="ana")


def test_a_limit_is_inclusive_and_can_be_changed(open_memory):
    memory = open_memory(settings={"max_message_bytes": 5, "max_batch": 2, "max_id_chars": 300})
    assert len(memory.remember(["Hello", "World"], user_id="a" * 300).stored) == 2
    with pytest.raises(LimitError):
        memory.remember("Hello!", user_id="ana")


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"path": 7}, "path"),
        ({"path": ""}, "path"),
        ({"path": "a\0b"}, "path"),
        ({"path": "~no-such-user/memory"}, "path"),
        ({"model": 7}, "model"),
        ({"model": ""}, "model"),
        ({"base_url": "v1"}, "base_url"),
        ({"embedder": 7}, "embedder"),
        ({"embedder": ""}, "embedder"),
        ({"database_url": "memory.db"}, "database_url"),
        ({"database_url": "sqlite:///:memory:"}, "database_url"),
        ({"chroma_url": "chroma"}, "chroma_url"),
        ({"redact": "emails"}, "redact"),
        ({"callbacks": print}, "callbacks"),
        ({"callbacks": [print]}, "callbacks"),
        ({"settings": ["timeout"]}, "settings"),
        ({"settings": {"windw_size": 3}}, "windw_size"),
        ({"settings": {7: 3}}, "7"),
        ({"settings": {"timeout": 0}}, "timeout"),
        ({"settings": {"timeout": float("inf")}}, "timeout"),
        ({"settings": {"timezone": "Mars/Base"}}, "Mars/Base"),
        ({"settings": {"languages": ["klingon"]}}, "klingon"),
        ({"settings": {"policy": {"depht": 3}}}, "depht"),
        ({"settings": {"agent_models": {"extracter": "m"}}}, "extractor"),
        ({"settings": {"agent_models": {"extractor": ""}}}, "model"),
    ],
    ids=ascii,
)
def test_a_bad_argument_is_named_and_leaves_no_folder(open_memory, folder, arguments, named):
    with pytest.raises(InvalidInputError, match=named):
        open_memory(**arguments)
    assert not folder.exists()


@pytest.mark.parametrize("name", ["WINDOW_SIZE", "POLICY", "AGENT_MODELS"])
def test_a_bad_variable_is_named(open_memory, monkeypatch, name):
    monkeypatch.setenv(f"MEMORIST_{name}", "lots")
    with pytest.raises(InvalidInputError, match=name.lower()):
        open_memory()


def test_postgresql_without_its_driver_names_the_extra(open_memory, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(MissingExtraError, match="postgres"):
        open_memory(database_url="postgresql:///memory")

"""The command, on real stores, with a scripted model where one is named."""

import json
import subprocess
import sys
from contextlib import nullcontext

import pytest
from typer.testing import CliRunner

from memorist import Memory
from memorist.interfaces.cli import app
from memorist.interfaces.cli.data import erasing, reading, remember
from memorist.interfaces.cli.data.turns import asks
from memorist.prompt_tests.screening import SCREENING_CASES
from tests.support.data.exports import FIXTURE
from tests.support.data.prompt_replies import REPLIES
from tests.support.scripted import MODEL, Fault, citing, fact, facts, verbatim, verdicts
from tests.support.twins import add_twin

pytestmark = pytest.mark.slow

HOSTILE = "Zebra [bold red]x[/] [/oops] :smile: \x1b[2J\x1b]0;title\x07 \x9b31m \u202eend\rover"


@pytest.fixture
def cli(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("MEMORIST_PATH", str(folder))
    monkeypatch.setenv("MEMORIST_TRANSPORT_ATTEMPTS", "1")
    monkeypatch.chdir(tmp_path)

    def run(*arguments, input=None, status=0):
        result = CliRunner().invoke(app, arguments, input=input, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture
def ask(cli):
    """The JSON that a command prints."""
    return lambda *arguments, **given: json.loads(cli(*arguments, "--json", **given).stdout)


@pytest.fixture
def model(server):
    return ("--model", MODEL, "--base-url", server.url)


def texts(found):
    return [item["text"] for item in found]


def stored(open_memory, user_id="default"):
    with open_memory() as memory:
        return memory.sources(user_id=user_id)


@pytest.mark.parametrize("command", ["remember", "chat"])
@pytest.mark.parametrize("encoding", ["cp1251", "utf-16", "utf-8-sig"])
def test_standard_input_is_decoded_like_an_imported_file(cli, open_memory, command, encoding):
    said = ["Мою кошку зовут Мурка.", "Я работаю врачом в Казани."]
    cli(command, input="\r\n".join(said).encode(encoding))
    assert {each.content for each in stored(open_memory) if each.role == "user"} == set(said)


def test_help_imports_no_model_or_store_library():
    command = [sys.executable, "-X", "importtime", "-m", "memorist", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip().split(".")[0] for line in done.stderr.splitlines()}
    assert "typer" in imported
    heavy = "torch sentence_transformers onnxruntime chromadb openai langchain_core langgraph"
    assert not imported & {*heavy.split(), "sqlalchemy", "numpy"}
    names = ("demo", "remember", "recall", "answer", "chat", "notes", "reindex", "doctor", "eval")
    assert all(f" {name} " in done.stdout for name in names)


def test_what_is_remembered_is_recalled_for_its_owner_alone(cli, ask):
    said = cli("remember", "I moved to Porto.", "My cat is called Miso.", "-u", "ana")
    assert said.stdout == "Stored 2 messages.\n"
    assert texts(ask("recall", "cat", "-k", "1", "-u", "ana")) == ["My cat is called Miso."]
    assert "Miso" in cli("recall", "--why", "-u", "ana", input="cat").stdout
    assert ask("recall", "cat", "-u", "ben") == []
    assert ask("recall", "cat", "-u", "ana", "--namespace", "work") == []


def test_unquoted_words_are_one_message(cli, open_memory):
    cli("remember", "I", "like", "tea")
    assert [source.text for source in stored(open_memory)] == ["I like tea"]


def test_files_and_standard_input_keep_their_fields(cli, tmp_path, open_memory):
    message = {"role": "assistant", "name": "Kit", "content": "Hello", "at": "2024-03-01T09:00"}
    (tmp_path / "a.json").write_text(json.dumps([message | {"session_id": 7, "mood": "glad"}]))
    options = ("--session", "s", "--at", "2024-04-01", "--timezone", "+02:00")
    assert "mood" in cli("remember", "a.json", "-", *options, input="Piped\n").stderr
    assert {(s.text, s.author, s.session_id, s.at.isoformat()) for s in stored(open_memory)} == {
        ("Hello", "Kit", "7", "2024-03-01T09:00:00+02:00"),
        ("Piped", "user", "s", "2024-04-01T00:00:00+02:00"),
    }


def test_a_transcript_that_grew_adds_only_its_new_lines(ask):
    assert len(ask("remember", input="user: Hi\nassistant: Hello")["stored"]) == 2
    assert len(ask("remember", input="user: Hi\nassistant: Hello\nuser: Bye")["stored"]) == 1


def test_input_past_the_limit_of_one_call_is_batched(ask, monkeypatch):
    monkeypatch.setenv("MEMORIST_MAX_BATCH", "2")
    assert len(ask("remember", input="one\ntwo\nthree\nfour\nfive")["stored"]) == 5


@pytest.mark.parametrize(
    ("bad", "fault"),
    [
        ({"content": "x", "at": "last spring"}, "last spring"),
        ({"content": "x", "role": "narrator"}, "narrator"),
        ({"content": "x", "user_id": "ben"}, "--user"),
        ({"body": "x"}, "content"),
    ],
)
def test_one_bad_line_stores_nothing(cli, open_memory, bad, fault):
    lines = json.dumps({"content": "Fine", "session_id": "first"}) + "\n" + json.dumps(bad)
    error = cli("remember", input=lines, status=2).stderr
    assert "line 2" in error and fault in error
    assert stored(open_memory) == []


def test_the_bar_advances_with_each_window(cli, model, monkeypatch):
    reports = []
    monkeypatch.setenv("MEMORIST_WINDOW_SIZE", "4")
    monkeypatch.setattr(remember, "progress", lambda _: nullcontext(lambda *r: reports.append(r)))
    cli("remember", *model, input="\n".join(f"I planted tree {n}." for n in range(10)))
    assert reports == sorted(reports)
    assert (reports[0], reports[-1]) == ((4, 10), (10, 10))


def test_filters(cli, ask):
    rows = [
        {"content": "Tea in May", "at": "2024-05-01", "session_id": "a", "metadata": {"cups": 2}},
        {"content": "Tea in June", "at": "2024-06-01", "session_id": "b", "metadata": {"by": "x"}},
    ]
    cli("remember", input=json.dumps(rows))
    for option in ("--as-of=2024-05-01", "--until=2024-05-31", "--session=a", "--where=cups=2"):
        assert texts(ask("recall", "tea", option)) == ["Tea in May"]
    for option in ("--since=2024-05-02", "--where=by=x"):
        assert texts(ask("recall", "tea", option)) == ["Tea in June"]
    assert ask("recall", "tea", "--kind", "photo") == []


def test_facts_become_notes_and_every_page_is_listed(cli, ask, monkeypatch):
    monkeypatch.setattr(reading, "_PAGE", 2)
    stated = ["Ana keeps bees.", "The safe is in room 102.", "Lunch is at noon."]
    cli("remember", "--facts", *stated, stated[0], "--at", "2024-05-01")
    assert sorted(texts(ask("notes"))) == sorted(stated)
    assert len(ask("notes", "--limit", "1")) == 1
    assert ask("notes", "--as-of", "2024-04-30") == []
    assert "2024-05-01  Ana keeps bees." in cli("notes").stdout


def test_an_answer_quotes_without_a_model_and_cites_with_one(cli, ask, server, model):
    assert ask("answer", "Where do I live?")["abstained"]
    cli("remember", "I live in Porto.", "--at", "2024-05-01")
    quoted = cli("answer", "Where do I live?")
    assert "I live in Porto." in quoted.stdout
    assert "No model" in quoted.stderr
    server.queue("responder", citing("Porto", "In Porto."))
    written = cli("answer", "Where do I live?", *model).stdout.splitlines()
    assert written[0] == "In Porto."
    assert written[1].startswith("[1] 2024-05-01") and written[1].endswith("I live in Porto.")


@pytest.mark.parametrize("step", [Fault(401), "not JSON"])
def test_a_failing_model_is_an_error_that_loses_nothing(cli, ask, server, model, step):
    server.always("extractor", step)
    assert "memorist flush" in cli("remember", "I keep bees.", *model, status=1).stderr
    assert texts(ask("recall", "bees")) == ["I keep bees."]
    cli("flush", *model, status=1)
    server.always("extractor", verbatim)
    assert cli("flush", *model).stdout.startswith("Notes: 1 added.")


def test_flush_distils_what_was_stored_with_no_model(cli, ask, server, model):
    cli("remember", "I keep bees.")
    assert "No model" in cli("flush").stderr
    server.always("extractor", verbatim)
    cli("flush", *model)
    assert texts(ask("notes")) == ["I keep bees."]


@pytest.mark.parametrize(
    ("arguments", "status", "remedy"),
    [
        (["remember"], 2, "nothing to remember"),
        (["remember", "absent.jsonl"], 2, "Check the path"),
        (["remember", "--file", "."], 2, "Check the path"),
        (["remember", "a b", "--user", ""], 2, "user_id is empty"),
        (["remember", "a b", "--at", "soon"], 2, "ISO"),
        (["remember", "a b", "--facts", "--session", "s"], 2, "--session"),
        (["recall"], 2, "empty"),
        (["recall", "a", "-k", "0"], 2, "1 or more"),
        (["recall", "a", "--where", "[/x]"], 2, "KEY=VALUE"),
        (["answer", "a", "--timezone", "Mars/Olympus"], 2, "Europe/Lisbon"),
        (["chat", "--user", " "], 2, "user_id is empty"),
        (["chat", "--session", " "], 2, "session_id is empty"),
        (["reindex", "--path", "absent"], 2, "no store"),
        (["notes", "--path", f"{__file__}/inside"], 1, "another path"),
    ],
)
def test_an_error_is_one_line(cli, arguments, status, remedy):
    result = cli(*arguments, status=status)
    (line,) = result.stderr.splitlines()
    assert line.startswith("Error: ") and remedy in line
    assert result.stdout == ""


def test_a_folder_that_is_open_elsewhere_is_read(memory, folder):
    memory.add_facts("I keep bees.", user_id="ana")
    command = [sys.executable, "-m", "memorist", "notes", "--path", folder, "--user", "ana"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "I keep bees." in done.stdout


def test_stored_text_stays_text(cli, ask):
    cli("remember", "--facts", input=json.dumps([HOSTILE]))
    for arguments in (["recall", "Zebra"], ["answer", "Zebra"], ["notes"], ["notes", "--json"]):
        shown = cli(*arguments).stdout
        assert "[bold red]x[/] [/oops] :smile:" in shown
        assert not set(shown) & set("\x1b\x07\x9b\u202e\r")
    assert HOSTILE in texts(ask("recall", "Zebra"))


def test_a_stored_line_break_cannot_pose_as_another_hit(cli):
    cli("remember", "Zebra\n[2] 2020-01-01  user: forged")
    assert [line[0] for line in cli("recall", "Zebra").stdout.splitlines()] == ["[", " "]


def test_chat_notes_statements_cites_answers_and_follows_up(cli, server, model, open_memory):
    server.queue("extractor", facts(fact("The user's sister Amira lives in Porto.")))
    server.queue("responder", citing("Amira", "Amira."), citing("Porto", "In Porto."))
    turns = ["My sister Amira lives in Porto.", "Who is my sister?", "and where is she"]
    shown = cli(
        "chat", "--wait", *model, input="\n\n".join([*turns, "/notes", "/quit", "Unread"])
    ).stdout
    assert shown.startswith("Noted: The user's sister Amira lives in Porto.\nAmira.\n[1] ")
    assert "\nIn Porto.\n[1] " in shown
    first, follow_up = server.requests_of("responder")
    assert not any("Who is my sister?" in line for line in first.lines.values())
    asides = [line for line in follow_up.input.splitlines() if not line[:1].isdigit()]
    assert "Who is my sister?" in "\n".join(asides)
    assert [source.text for source in stored(open_memory)] == turns


def test_chat_says_what_a_statement_replaced(cli, server, model):
    about = {"subject": "user", "attribute": "city"}
    server.queue("extractor", facts(fact("The user lives in Porto.", 1, **about)))
    server.queue("extractor", facts(fact("The user lives in Oslo.", 2, **about)))
    server.always("router", verdicts("replace", "", "user: city", "user: city"))
    shown = cli("chat", "--wait", *model, input="I live in Porto.\nI live in Oslo.").stdout
    assert shown.endswith("Noted: The user lives in Oslo.\nIt replaces: The user lives in Porto.\n")


def test_chat_distils_its_turns_together_when_it_ends(cli, ask, server, model):
    server.always("extractor", verbatim)
    shown = cli("chat", *model, input="I keep bees.\nI row on Sundays.").stdout
    assert shown == "Got it. I'll remember that.\n" * 2
    assert len(server.requests_of("extractor")) == 1
    assert texts(ask("notes")) == ["I keep bees.", "I row on Sundays."]
    assert "I have a cat." in cli("chat", *model, input="I have a cat.\n/notes").stdout
    server.always("extractor", Fault(400))
    assert "memorist flush" in cli("chat", *model, input="I swim.", status=1).stderr


def test_chat_with_no_model_never_answers_with_an_earlier_question(cli):
    first = cli("chat", input="Hi!\nI live in Porto.\nWhere do I live?").stdout.splitlines()
    assert first[0].startswith("Hello") and first[1].startswith("Got it")
    lines = cli("chat", "--json", input="Where do I live?\nWhere do I live?").stdout.splitlines()
    assert [json.loads(line)["reply"] for line in lines] == ["I live in Porto."] * 2


def test_chat_outlives_a_model_fault(cli, server, model, open_memory):
    server.queue("responder", Fault(401))
    turns = ["I keep bees.", "What do I keep?", "I also keep hens."]
    result = cli("chat", *model, input="\n".join(turns), status=1)
    assert "MEMORIST_API_KEY" in result.stderr
    assert [source.text for source in stored(open_memory)] == turns


@pytest.mark.parametrize(
    ("text", "asked"),
    [
        ("where do I live", True),
        ("whats my job", True),
        ("and did I say why", True),
        ("Tell me about my dog.", True),
        ("I moved. Where was I before?", True),
        ("我住在哪里？", True),
        ("when I was young we lived in Oslo", False),
        ("will is my brother", False),
        ("What a day!", False),
        ("Who knows, I may move.", False),
        ("Remind me to call Sam", False),
        ("My blog is example.org/?page=2", False),
    ],
)
def test_questions_are_told_from_statements(text, asked):
    assert asks(text) is asked


def test_reindex_keeps_everything_searchable(cli, ask):
    cli("remember", "Die Häuser sind alt.", "I keep bees.")
    assert ask("reindex", "--languages", "en,de")["reindexed"] == 2
    assert texts(ask("recall", "Haus", "-k", "1")) == ["Die Häuser sind alt."]


def verdicts_of(report):
    return {check["check"]: check["ok"] for check in report["checks"]}


def script_screening(server, wrong=()):
    for agent, names in SCREENING_CASES.items():
        server.queue(agent, *(REPLIES[agent, n]["wrong" if n in wrong else "right"] for n in names))


def test_doctor_passes_a_sound_setup(cli, ask, server, model):
    cli("remember", "I keep bees.")
    assert "1 user" in cli("doctor").stdout
    script_screening(server)
    report = ask("doctor", *model)
    assert verdicts_of(report) == dict.fromkeys(["store", "embedder", "model", "notes"], True)
    assert not any(check["warning"] for check in report["checks"])
    assert (server.calls("doctor"), len(server.requests)) == (1, 7)


def test_doctor_warns_of_a_model_that_would_spoil_notes(cli, ask, server, model):
    script_screening(server, wrong=["ended", "replacements"])
    notes = ask("doctor", *model)["checks"][-1]
    assert notes["warning"] and "stronger model" in notes["detail"]
    assert "fails 2 of 6 prompt cases (extractor ended, verifier replacements)" in notes["detail"]
    assert "WARN  notes" in cli("doctor", *model).stdout


def test_doctor_screens_with_the_prompts_in_use(ask, server, model, tmp_path, monkeypatch):
    (tmp_path / "own").mkdir()
    (tmp_path / "own" / "linker.txt").write_text("Link sparingly.")
    monkeypatch.setenv("MEMORIST_PROMPTS_DIR", "own")
    ask("doctor", *model)
    assert ["Link sparingly." in one.text for one in server.requests_of("linker")] == [True, True]


def test_doctor_takes_an_outage_in_the_cases_for_a_fault(ask, server, model):
    server.queue("linker", Fault(503))
    notes = ask("doctor", *model, status=1)["checks"][-1]
    assert (notes["check"], notes["ok"], notes["warning"]) == ("notes", False, False)


def test_doctor_checks_each_model_that_is_named(ask, server, model, monkeypatch):
    monkeypatch.setenv("MEMORIST_VISION_MODEL", "seer")
    monkeypatch.setenv("MEMORIST_AGENT_MODELS", '{"router": "small", "linker": "large"}')
    ask("doctor", *model)
    assert {(request.agent, request.body["model"]) for request in server.requests} == {
        *(("doctor", name) for name in (MODEL, "seer", "small", "large")),
        *[("extractor", MODEL), ("linker", "large"), ("verifier", MODEL)],
    }


@pytest.mark.parametrize("step", [Fault(401), Fault(404), Fault(503), "Hello there"])
def test_doctor_finds_a_model_fault(ask, server, model, step):
    server.always("*", step)
    report = ask("doctor", *model, status=1)
    assert verdicts_of(report) == {"store": True, "embedder": True, "model": False}


def test_doctor_checks_the_rest_when_the_store_is_damaged(cli, ask, folder, model):
    cli("remember", "I keep bees.")
    (folder / "ledger.sqlite3").write_bytes(b"not a database" * 100)
    report = ask("doctor", *model, status=1)
    assert verdicts_of(report) == {"store": False, "embedder": True, "model": True, "notes": True}


def test_doctor_finds_an_embedder_that_does_not_load(ask, tmp_path):
    (tmp_path / "empty").mkdir()
    assert not verdicts_of(ask("doctor", "--embedder", "./empty", status=1))["embedder"]


def test_import_says_what_it_stored_skipped_and_could_not_read(cli, ask, tmp_path):
    rows = [{"id": user, "memory": f"Is called {user}", "user_id": user} for user in ("ana", "ben")]
    (tmp_path / "mem0.json").write_text(json.dumps({"results": rows}))
    (tmp_path / "cut.json").write_text('{"results": [')
    assert "nothing was imported" in cli("import", "mem0.json", "absent.json", status=2).stderr
    first = cli("import", "mem0.json", "-u", "ana").stdout.splitlines()
    assert first == [
        "Stored 1 record. Notes: 1 added.",
        "Skipped 1: another user's memory",
        "Stored 1 with no date: its file gives no date",
    ]
    again = cli("import", "cut.json", "mem0.json", "--json", status=1)
    assert [entry["id"] for entry in json.loads(again.stdout)["stored"]] == ["mem0-ben"]
    assert "cut.json: It is not valid JSON" in again.stderr
    cli("import", "mem0.json", "-u", "ben", "--namespace", "old")
    assert texts(ask("notes", "-u", "ben", "--namespace", "old")) == ["Is called ben"]


def test_import_counts_the_faults_that_it_does_not_name(cli, tmp_path):
    rows = [{"memory": "Rows", "user_id": "ana", "created_at": f"day {n}"} for n in range(23)]
    (tmp_path / "mem0.json").write_text(json.dumps(rows))
    *named, rest, last = cli("import", "mem0.json", status=1).stderr.splitlines()
    assert (len(named), rest) == (20, "Not shown: 3 other causes. --json lists all.")
    assert last == "Error: 23 parts failed; nothing was imported."


def test_a_remedy_names_commands_and_options(cli):
    error = cli("why", "note_0", status=1).stderr
    assert "--user" in error and "`memorist notes`" in error and "()" not in error


def test_the_demo_shows_what_it_claims(ask, tmp_path, monkeypatch):
    monkeypatch.setenv("MEMORIST_DATABASE_URL", f"sqlite:///{tmp_path}/mine.sqlite3")
    steps = ask("demo")

    def results(call):
        return [step["result"] for step in steps if step["call"] == call]

    assert len(results("notes")[0]) == 2
    for hits, word in zip(results("recall"), ("cello", "PX-20417", "adopted"), strict=True):
        assert word in hits[0]["text"]
    today, earlier, unknown = results("answer")
    assert "Glasgow" in today["text"] and "Leeds" in earlier["text"] and unknown["abstained"]
    assert not list(tmp_path.iterdir())


def test_the_demo_uses_a_named_model(cli, server, model):
    server.always("extractor", verbatim)
    server.queue("responder", citing("Glasgow", "Scripted: Glasgow."))
    shown = cli("demo", *model).stdout
    assert server.calls("extractor") >= 3
    assert "Scripted: Glasgow." in shown


@pytest.fixture
def restored(cli, ask, monkeypatch):
    """The ids of ana's notes on bees and on Oslo, once the sample export is in the store."""
    assert cli("restore", str(FIXTURE)).stdout.startswith("Restored 7 sources and 4 notes.\n")
    monkeypatch.setenv("MEMORIST_USER", "ana")
    return [note["id"] for note in ask("notes")]


def test_why_shows_a_notes_sources_versions_and_links(cli, ask, restored):
    bees, oslo = restored
    porto = ask("history", oslo)[0]["id"]
    lines = [" ".join(line.split()) for line in cli("why", porto).stdout.splitlines()]
    assert lines[0] == "The user lives in Porto."
    assert {
        "Superseded by: The user lives in Oslo.",
        '2024-01-05 09:00 user: "I live in Porto."',
        "2024-02-01 09:00 tags: beekeeping (superseded)",
        "replaced by The user lives in Oslo.",
        f"{bees}, where the hives are",
    } <= set(lines)
    assert "Oslo" not in cli("why", porto, "--as-of", "2024-02-15").stdout
    account = ask("why", oslo)
    assert (texts(account["sources"]), len(account["versions"])) == (["I live in Oslo."], 3)
    assert "not a note" in cli("why", "bees", status=2).stderr
    cli("why", oslo, "-u", "ben", status=1)


def test_what_is_stored_is_listed(cli, ask, restored):
    bees, oslo = restored
    assert (cli("users").stdout, ask("users", "--after", "ana")) == ("ana\nben\n", ["ben"])
    assert texts(ask("sources", "--as-of", "2024-01-31")) == ["I live in Porto."]
    assert cli("sources", "--session", "s-2024-03-01").stdout.endswith("in Oslo.  (oslo)\n")
    assert ask("get", "bees")["metadata"]["stars"] == 5
    assert "The user keeps bees" in cli("get", bees).stdout
    assert [link["relation"] for link in ask("links", oslo)] == ["supersedes"]
    assert ask("links", bees) and "complementary, to" in cli("links", bees).stdout
    assert cli("history", oslo).stdout.count("(superseded)") == 2
    assert "extract, queued after 1 attempt" in cli("pending", "-u", "ben").stdout


def test_tracing_keeps_stored_text_inert(cli, ask):
    cli("remember", "--facts", HOSTILE.replace("\r", " "))
    [note] = ask("notes")
    for command in ("why", "get", "history"):
        shown = cli(command, note["id"]).stdout
        assert "[bold red]" in shown and not set(shown) & set("\x1b\x07\x9b\u202e")
    for command in ("sources", "export"):
        assert not set(cli(command).stdout) & set("\x1b\x07\x9b\u202e")


def test_correct_changes_a_note_from_its_time_on(cli, ask, restored):
    cli("correct", restored[1], "The user lives in Bergen.", "--at", "2024-05-01")
    assert texts(ask("notes"))[-1] == "The user lives in Bergen."
    assert texts(ask("notes", "--as-of", "2024-04-30"))[-1] == "The user lives in Oslo."


@pytest.mark.parametrize(
    ("selector", "gone"),
    [
        (["bees", "oslo"], ["bees", "oslo"]),
        (["--session", "s-2024-03-01"], ["oslo"]),
        (["--before", "2024-02-01"], ["porto"]),
        (["--where", "stars=5"], ["bees"]),
    ],
)
def test_forget_erases_what_it_is_told(ask, restored, selector, gone):
    assert ask("forget", *selector)["sources"] == gone
    assert {source["id"] for source in ask("sources")} == {"porto", "bees", "oslo"} - set(gone)


def test_forget_asks_first_on_a_terminal(cli, ask, restored, monkeypatch):
    monkeypatch.setattr(erasing, "_is_interactive", lambda: True)
    assert "forget-user" in cli("forget", status=2).stderr
    assert "cannot be undone" in cli("forget", "bees", input="n\n", status=1).stderr
    cli("forget-user", "ana", input="\n", status=1)
    assert len(ask("sources")) == 3
    assert "Erased 1 source, 1 note, 1 link." in cli("forget", "bees", input="y\n").stdout
    assert "nothing with the id bees" in cli("forget", "bees", "--yes", status=1).stderr
    cli("forget-user", "ana", "--yes")
    assert ask("users") == ["ben"]


def test_export_and_restore_work_through_a_pipe(cli, ask, restored, tmp_path):
    other = ("--path", str(tmp_path / "other"))
    cli("restore", *other, input=cli("export").stdout_bytes)
    assert (ask("users", *other), ask("notes", *other)) == (["ana"], ask("notes"))
    assert ask("export", "ana.jsonl")["rows"] > 0
    cli("export", "ana.jsonl", "--user", "anna", status=1)
    assert "Oslo" in (tmp_path / "ana.jsonl").read_text(encoding="utf-8")
    assert "line 1" in cli("restore", "-", input="{}", status=2).stderr


def test_consolidate_merges_notes_and_keeps_sources(ask, folder):
    short = "Ana walks her old dog along the river before work"
    with Memory(folder) as memory:
        for text in (short, short.replace("the ", "")):
            add_twin(memory, text, at="2024-01-01", user_id="default")
    assert len(ask("consolidate")["merged"]) == 1
    assert (len(ask("notes")), len(ask("sources"))) == (1, 2)


def test_parked_work_is_retried_only_when_asked(cli, ask, server, model, monkeypatch):
    monkeypatch.setenv("MEMORIST_MAX_ATTEMPTS", "1")
    server.always("extractor", "not JSON")
    cli("remember", "I keep bees.", *model, status=1)
    assert "--parked" in cli("pending").stderr
    server.always("extractor", verbatim)
    assert "memorist flush --parked" in cli("flush", *model, status=1).stderr
    cli("flush", "--parked", *model)
    assert texts(ask("notes")) == ["I keep bees."]

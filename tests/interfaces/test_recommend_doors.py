"""Items, interactions and recommendations through the command, HTTP and MCP."""

import json
import runpy
from pathlib import Path

import pytest

from memorist import InvalidInputError, MemoristError
from memorist.interfaces.remote import RemoteMemory
from tests.interfaces import test_http, test_mcp
from tests.interfaces.test_remote import run
from tests.support.paths import CHECKOUT
from tests.support.serving import serving

pytestmark = pytest.mark.slow

FILMS = """movieId,title,genres
1,Alien (1979),Horror|Sci-Fi
2,"Shining, The (1980)",Horror
3,Halloween (1978),Horror
4,Notting Hill (1999),Romance
5,Titanic (1997),Romance
6,Airplane! (1980),Comedy
"""
RATINGS = """userId,movieId,rating,timestamp
1,1,5.0,964982703
1,2,4.5,964982704
1,4,1.0,964982705
2,4,5.0,964982706
2,1,0.5,964982707
"""
KEY, TIED = "a-key-for-every-user", "a-key-for-user-one"
ALIEN = {"item_id": "1", "at": "2024-05-07"}


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("movies.csv").write_text(FILMS)
    Path("ratings.csv").write_text(RATINGS)


@pytest.fixture
def cli(memory, folder):
    def command(*arguments, status=0, input=None):
        result = run(*arguments, "--path", str(folder), input=input)
        assert result.exit_code == status, result.output
        return result

    return command


@pytest.fixture
def stocked(memory, cli):
    cli("items", "add", "movies.csv")
    cli("observe", "ratings.csv")
    return memory


def ids(result):
    return [item["item_id"] for item in json.loads(result.stdout)]


def test_from_two_files_to_a_ranking_with_evidence(cli):
    assert cli("items", "add", "movies.csv").stdout == "Stored 6 items.\n"
    loaded = cli("observe", input=RATINGS)
    assert loaded.stdout == "Stored 5 interactions.\n"
    assert "item_id=movie_id" in loaded.stderr
    assert "Skipped 5: already stored" in cli("observe", "ratings.csv").stdout

    assert sorted(ids(cli("recommend", "-u", "1", "--json"))) == ["3", "5", "6"]
    assert ids(cli("recommend", "-u", "1", "-c", "5", "-c", "3", "--json")) == ["3", "5"]
    assert ids(cli("recommend", "-u", "2", "-c", "-", "--json", input="3\r\n5\n")) == ["5", "3"]
    assert ids(cli("recommend", "a", "comedy", "-u", "1", "-k", "1", "--json")) == ["6"]
    shown = cli("recommend", "-u", "1", "-k", "1", "--why").stdout
    assert "Halloween (1978)  (3)" in shown
    assert "2000-07-30 rated 4.5: Shining, The (1980)" in shown
    assert "rated 1: Notting Hill (1999)" in cli("sources", "-u", "1").stdout
    before = json.loads(cli("recommend", "-u", "1", "--as-of", "1999-01-01", "--json").stdout)
    assert before and not any(item["evidence"] for item in before)

    removed = cli("items", "remove", "3", "99").stdout
    assert removed == "Removed 1 item.\nSkipped 1: not in the catalogue\n"
    assert sorted(ids(cli("recommend", "-u", "1", "--json"))) == ["5", "6"]
    assert "`memorist items add`" in cli("recommend", "-c", "99", status=1).stderr


def test_a_bad_row_in_any_file_stores_nothing_unless_it_is_skipped(memory, cli):
    cli("items", "add", "movies.csv")
    Path("more.csv").write_text("user,item,stars,date\n3,1,4,2024-05-07\n3,2,lots,2024-05-07\n")
    refused = cli("observe", "ratings.csv", "more.csv", status=2).stderr
    assert "more.csv, line 3: The rating 'lots'" in refused and "--skip-bad" in refused
    rows = cli("observe", "more.csv", "--skip-bad", "--dry-run", "-c", "rating=").stdout
    assert [json.loads(row)["item_id"] for row in rows.splitlines()] == ["1", "2"]
    assert memory.users() == []

    receipt = json.loads(cli("observe", "ratings.csv", "more.csv", "--skip-bad", "--json").stdout)
    assert len(receipt["stored"]) == 6
    assert [entry["id"] for entry in receipt["skipped"]] == ["more.csv, line 3"]
    assert "Check the path" in cli("observe", "absent.csv", status=2).stderr
    assert "FIELD=NAME" in cli("observe", "more.csv", "-c", "rating", status=2).stderr


def test_stored_text_stays_text_in_the_terminal(cli):
    cli("items", "add", input=json.dumps({"id": "x", "title": "[red]Up[/] \x1b[2J"}))
    assert "[red]Up[/] \\x1b[2J" in cli("recommend", "--why").stdout


@pytest.mark.parametrize("limit", [{"max_batch": 2}, {"max_request_bytes": 250}])
def test_files_are_cut_to_a_servers_limits(open_memory, limit):
    served = open_memory(settings=limit)
    Path("ratings.csv").write_text(RATINGS + "2,99,3,964982708\n")
    with serving(served) as url:
        assert run("items", "add", "movies.csv", "--url", url).stdout == "Stored 6 items.\n"
        stopped = run("observe", "ratings.csv", "--url", url)
        there = run("recommend", "-u", "1", "--json", "--url", url)
    stored = sum(len(served.sources(user_id=user)) for user in served.users())
    assert stopped.exit_code == 2 and "no item '99'" in stopped.stderr
    assert f"The first {stored} rows went in" in stopped.stderr
    assert "Nothing was stored" not in stopped.stderr
    here = [item.model_dump(mode="json") for item in served.recommend(user_id="1")]
    assert ids(there) == [item["item_id"] for item in here]
    assert json.loads(there.stdout)[0]["reason"] == here[0]["reason"]


def test_a_row_that_only_the_server_refuses_is_named_by_its_line(open_memory):
    with serving(open_memory(settings={"top_rating": 4})) as url:
        run("items", "add", "movies.csv", "--url", url)
        refused = run("observe", "ratings.csv", "--url", url)
    assert refused.exit_code == 2
    assert "ratings.csv, line 2: rating must be a number from 0 to 4" in refused.stderr


def test_the_client_takes_what_the_library_takes(memory):
    with serving(memory) as url, RemoteMemory(url, timezone="Asia/Tokyo") as remote:
        remote.add_items({"id": number, "title": f"Film {number}"} for number in range(3))
        remote.add_items({"id": 3, "title": "Heat"})
        remote.observe({"user_id": 1, "item_id": 0, "at": "2024-05-07"}, namespace="tv")
        assert [entry.id for entry in remote.remove_items(1).stored] == ["1"]
        ranked = remote.recommend((2, "3"), user_id="1", namespace="tv")
        with pytest.raises(InvalidInputError, match="'2'"):
            remote.recommend([2, 2], user_id="1")
    assert {item.item_id for item in ranked} == {"2", "3"}
    [source] = memory.sources(user_id="1", namespace="tv")
    assert source.at.isoformat() == "2024-05-07T00:00:00+09:00"


def test_a_tied_key_acts_for_its_user_and_leaves_the_catalogue_alone(stocked):
    call = test_http.call
    with test_http.client_of(stocked, keys={KEY: None, TIED: "1"}) as client:
        client.headers["Authorization"] = f"Bearer {TIED}"
        call(client, "add_items", 403, items=[{"id": "3", "title": "Changed"}])
        call(client, "remove_items", 403, ids=["3"])
        call(client, "recommend", 403, user_id="2")
        for other in ("2", 2):
            call(client, "observe", 403, interactions=[ALIEN, ALIEN | {"user_id": other}])
        assert [len(stocked.sources(user_id=user)) for user in "12"] == [3, 2]

        own = [ALIEN, ALIEN | {"user_id": 1, "action": "viewed"}]
        assert len(call(client, "observe", interactions=own)["stored"]) == 2
        assert call(client, "recommend", k=1)[0]["title"] == "Halloween (1978)"
        client.headers["Authorization"] = f"Bearer {KEY}"
        assert "user_id" in call(client, "observe", 400, interactions=[ALIEN])["error"]["message"]
        call(client, "observe", interactions=[ALIEN | {"user_id": "2"}])
    assert [len(stocked.sources(user_id=user)) for user in "12"] == [5, 3]


def test_a_tied_key_restores_its_export_but_brings_no_items(stocked, open_memory, tmp_path):
    stocked.export(saved := tmp_path / "saved.jsonl", user_id="1")
    other = open_memory(tmp_path / "other")
    with serving(other, keys={TIED: "1"}) as url, RemoteMemory(url, key=TIED) as remote:
        with pytest.raises(MemoristError, match="items that the catalogue lacks"):
            remote.restore(saved)
        assert other.users() == []
        other.add_items([{"id": id, "title": f"Film {id}"} for id in "124"])
        remote.restore(saved)
    assert len(other.sources(user_id="1")) == 3
    assert other.recommend(["1"], user_id="1")[0].title == "Film 1"


def test_an_mcp_client_recommends_and_records_for_its_user(stocked):
    def call(tool, **arguments):
        return test_mcp.call(test_mcp.in_process(lambda: stocked, "1"), tool, **arguments)

    [best] = call("recommend", k=1)["items"]
    assert best["item_id"] == "3"
    assert "(rated 4.5) Shining, The (1980)" in test_mcp.texts(best["evidence"])
    assert call("observe", item_id="3", action="watched", text="Too slow.")["stored"]
    assert {item["item_id"] for item in call("recommend")["items"]} == {"5", "6"}
    found = test_mcp.texts(call("recall", query="too slow")["hits"])
    assert "(watched) Halloween (1978): Too slow." in found
    assert "no item '99'" in call("observe", item_id="99")


def test_the_example_changes_its_mind(capsys):
    runpy.run_path(str(CHECKOUT / "examples" / "recommend_films.py"))
    lines = capsys.readouterr().out.splitlines()
    first, second, third = (lines[n + 1] for n, line in enumerate(lines) if line[0] != " ")
    assert first.startswith("  Halloween") and not second.startswith("  Halloween")
    assert third.startswith("  Airplane!")

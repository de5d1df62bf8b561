"""The shared catalogue: adding, replacing, removing, exporting and embedding again."""

import io

import numpy as np
import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding

from memorist import InvalidInputError, Memory
from memorist.domain.items import Item
from memorist.stores.ledger.items import item_notes, set_item_notes
from tests.support.data.exports import exported, file_of, rows_of
from tests.support.data.stock import FILMS, activity, counted, had, reasons
from tests.support.reading import ids


def catalogue(memory):
    return activity(memory).catalogue


def test_an_item_is_added_once_and_replaced_in_its_row(memory):
    assert reasons(memory.add_items(FILMS).stored) == ["new"] * 3
    before = catalogue(memory)
    receipt = memory.add_items([FILMS[0], {"id": "up", "title": "Up!"}, {"id": 7, "title": 1917}])
    assert (ids(receipt.skipped), reasons(receipt.stored)) == (["alien"], ["edited", "new"])
    after = catalogue(memory)
    assert after.ids == ["alien", "up", "heat", "7"]
    assert after.titles == ["Alien (1979)", "Up!", "Heat", "1917"]
    assert before.titles == ["Alien (1979)", "Up", "Heat"]
    assert (before.vectors == after.vectors[:3]).all(axis=1).tolist() == [True, False, True]
    assert np.allclose(np.linalg.norm(after.vectors, axis=1), 1)
    assert after.read(["7", "absent"]) == {"7": Item(id="7", title="1917")}


def test_the_last_of_a_repeated_id_wins_and_the_receipt_says_so(memory):
    receipt = memory.add_items([{"id": "a", "title": "One"}, {"id": "a", "title": "Two"}])
    assert "other content" in receipt.skipped[0].reason
    assert catalogue(memory).titles == ["Two"]


def test_a_removed_item_keeps_its_interactions_and_can_come_back(memory):
    memory.add_items(FILMS)
    memory.observe([had("up")])
    receipt = memory.remove_items(["up", "absent"])
    assert (ids(receipt.stored), ids(receipt.skipped)) == (["up"], ["absent"])
    assert reasons(memory.remove_items("up").skipped) == ["already removed"]
    assert catalogue(memory).removed.tolist() == [False, True, False]
    assert counted(memory) == [("up", 0.5)]
    assert ids(memory.add_items(FILMS).stored) == ["up"]
    assert not catalogue(memory).removed.any()


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ("<p>Blue <b>ink</b></p><br/>Pack of 12", "Blue ink Pack of 12"),
        ("<style>p {color: red}</style>Salt &amp; pepper&#39;s", "Salt & pepper's"),
        ("List<String> for R&D, 2 < 3 > 1\nSee ?a=1&copy=2", None),
        (float("nan"), ""),
    ],
)
def test_markup_goes_and_plain_text_stays(memory, given, kept):
    memory.add_items({"id": "a", "title": "Pens", "description": given})
    assert catalogue(memory).items[0].description == (given if kept is None else kept)


@pytest.mark.parametrize(
    ("item", "message"),
    [
        ("heat", r"items\[1\] must be a dict"),
        ({"title": "Heat"}, "has no 'id'"),
        ({"id": "a", "title": " "}, "has no 'title'"),
        ({"id": "a", "title": "<br>"}, "title is empty"),
        ({"id": True, "title": "Heat"}, "id must be a string"),
        ({"id": 10**5000, "title": "Heat"}, "id must be a string"),
        ({"id": "a\0", "title": "Heat"}, "NUL"),
        ({"id": "a", "title": "Heat", "price": 3}, "unknown field 'price'"),
        ({"id": "a", "title": "Heat", "tags": [None]}, "tags must be a string"),
    ],
    ids=range(9),
)
def test_one_bad_item_stores_none(memory, item, message):
    with pytest.raises(InvalidInputError, match=message):
        memory.add_items([FILMS[0], item])
    assert not catalogue(memory).ids


def test_too_many_items_name_the_limit(open_memory):
    with pytest.raises(InvalidInputError, match="max_batch"):
        open_memory(settings={"max_batch": 2}).add_items(FILMS)


def test_what_was_made_of_an_items_text_goes_when_the_text_changes(memory):
    memory.add_items(FILMS)
    database, (alien, up, _) = memory._services.store.database, catalogue(memory).items
    with database.write() as connection:
        set_item_notes(connection, alien, "[1]")
        set_item_notes(connection, up, "[2]")
    memory.add_items([FILMS[0], {"id": "up", "title": "Up!"}])
    with database.write() as connection:
        set_item_notes(connection, up, "[3]")
        assert item_notes(connection, ["alien", "up", "heat"]) == {"alien": "[1]"}


def test_an_export_carries_the_catalogue_and_the_counts(memory, open_memory, tmp_path):
    memory.add_items(FILMS)
    memory.observe([had("up", 2, rating=5), had("alien", 1, "bo", rating=1, text="Too dark.")])
    memory.remove_items("heat")
    other = open_memory(tmp_path / "other")
    other.restore(io.StringIO(exported(memory)))
    assert catalogue(other).items == catalogue(memory).items
    assert catalogue(other).removed.tolist() == [False, False, True]
    assert counted(other) == [("alien", -1), ("up", 1)]
    assert other.sources(user_id="bo") == memory.sources(user_id="bo")
    assert not other.restore(io.StringIO(exported(memory))).stored


def test_one_users_export_has_their_items_and_never_changes_a_known_one(memory):
    memory.add_items(FILMS)
    memory.observe([had("up"), had("alien", user_id="bo")])
    rows = rows_of(exported(memory, user_id="ana"))
    assert [row["data"]["id"] for row in rows if row["type"] == "item"] == ["up"]
    memory.add_items({"id": "up", "title": "Up!"})
    assert "another version" in memory.restore(file_of(rows)).skipped[0].reason
    assert catalogue(memory).titles[1] == "Up!"


@pytest.mark.parametrize(
    ("change", "message"),
    [({"id": "alien"}, "comes twice"), ({"title": ""}, "no title"), ({"price": 3}, "price")],
)
def test_a_bad_item_row_names_its_line(memory, open_memory, tmp_path, change, message):
    memory.add_items(FILMS)
    rows = rows_of(exported(memory))
    rows[2]["data"] |= change
    other = open_memory(tmp_path / "other")
    with pytest.raises(InvalidInputError, match=f"line 3: .*{message}"):
        other.restore(file_of(rows))
    assert not catalogue(other).ids


def test_another_embedder_reaches_items_and_interactions(memory, open_memory, folder):
    memory.add_items(FILMS)
    memory.observe([had("up"), had("heat", 2)])
    memory.remove_items("heat")
    memory.close()
    embedder = DeterministicFakeEmbedding(size=8)
    assert Memory.reindex(folder, embedder=embedder) == 5
    reopened = open_memory(embedder=embedder)
    assert catalogue(reopened).vectors.shape == (3, 8)
    assert catalogue(reopened).removed.tolist() == [False, False, True]
    assert reopened.recall("heat", user_id="ana")[0].title == "Heat"

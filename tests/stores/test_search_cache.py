"""A search cache that follows writes gives what a fresh one does, without starting again."""

import random
import zlib
from datetime import timedelta

import numpy as np
import pytest

from memorist.domain.checks import Owner
from memorist.domain.notes import Provenance
from memorist.domain.times import micros
from memorist.retrieval import snapshot, views
from memorist.retrieval.filters import LATEST, Filters, SearchScope
from memorist.retrieval.superseded import Succession
from memorist.stores.indexes.columns import Columns
from memorist.stores.indexes.keywords import KeywordIndex, term_key
from tests.support.shelf import day

pytestmark = pytest.mark.slow

ANA = Owner("ana")
WORDS = ["lamp", "boat", "garden", "violin", "ticket", "soup", "ladder", "kite", "oven", "map"]
FILTERS = [{}, {"as_of": day(12).isoformat()}, {"exclude_session": "s1"}, {"session_id": "s2"}]


class Scattered:
    def embed_documents(self, texts):
        return [np.random.default_rng(zlib.crc32(t.encode())).normal(size=8) for t in texts]

    def embed_query(self, text):
        return self.embed_documents([text])[0]


def writes(shelf, seed, count):
    """Turns, records, notes, new versions, merges and supersessions, in no order of time."""
    chance, sources, notes = random.Random(seed), [], []

    def text():
        return " ".join(chance.choices(WORDS, k=chance.choice([2, 3, 5, 400])))

    for _ in range(count):
        at, step = day(chance.uniform(0, 24)), chance.random()
        if step < 0.3 or not sources:
            session, speaker = f"s{chance.randrange(3)}", chance.choice(["Ana", "Bea", None])
            sources += shelf.say(text(), text(), at=at, session_id=session, speaker=speaker)
        elif step < 0.4:
            sources += shelf.add([shelf.source(text(), kind="photo", at=at)])
        elif step < 0.65 or len(notes) < 2:
            notes.append(shelf.record(text(), chance.sample(sources, 1), at=at))
            shelf.add_notes(notes[-1:])
        elif step < 0.85:
            place = chance.randrange(len(notes))
            fields = {"source_ids": chance.sample(sources, 1), "stated_at": at - timedelta(1)}
            if place and step > 0.8:
                fields["merged_into"] = notes[0].note.id
            notes[place] = notes[place].revised("merged", at, at, Provenance(), **fields)
            shelf.add_notes([notes[place]])
        else:
            old, new = chance.sample(notes, 2)
            shelf.supersede(old.note.id, new.note.id, at)
        yield


@pytest.mark.parametrize("as_of", [LATEST, micros(day(12))])
@pytest.mark.parametrize("seed", range(3))
def test_statistics_after_each_write_equal_a_recount(open_shelf, monkeypatch, seed, as_of):
    monkeypatch.setattr(snapshot, "_SAMPLE", 5)
    shelf = open_shelf(embedder=Scattered())
    for _ in writes(shelf, seed, 60):
        with shelf.services.store.read(ANA) as view:
            reach = SearchScope.of(view, Filters(as_of=as_of))
            units, owners = view.cache.units, view.cache.passages["unit"]
            visible = (units["valid_from"] <= as_of) & (units["time"] <= as_of)
            visible &= as_of < units["valid_until"]
            sources = np.flatnonzero(visible & ~units["is_note"])
            assert reach.visible.tolist() == visible.tolist()
            assert reach.note_passages.tolist() == (visible & units["is_note"])[owners].tolist()
            assert reach.source_count == len(sources)
            if not len(sources):
                continue
            assert reach.latest == units["time"][visible].max()
            lengths = view.cache.passages["length"][np.isin(owners, sources)]
            assert reach.passage_size == (len(lengths), lengths.mean())
            draws = np.arange(len(sources)) * snapshot._GOLDEN_RATIO % 1
            assert reach.sample.tolist() == sources[draws * len(sources) < 5].tolist()
            numbers, totals = reach.conversations
            heads = units["conversation"][sources]
            assert len(totals) == len(set(heads))
            expected = [units["length"][sources[heads == head]].sum() for head in heads]
            assert totals[numbers[sources]].tolist() == expected


@pytest.mark.parametrize("seed", range(3))
def test_recall_between_writes_ends_as_after_a_cold_open(open_shelf, seed):
    shelf = open_shelf(embedder=Scattered())

    def found(filters):
        hits = shelf.recall("Where is Bea's kite or lamp?", k=200, **filters)
        return {hit.id: (pytest.approx(hit.score, abs=1e-4), hit.superseded) for hit in hits}

    for _ in writes(shelf, seed, 50):
        found(FILTERS[0]), found(FILTERS[1])
    followed = list(map(found, FILTERS))
    assert all(followed) and any(superseded for _, superseded in followed[0].values())
    shelf.services.store.drop_caches()
    assert followed == list(map(found, FILTERS))


def test_a_write_is_followed_by_a_look_at_what_it_added_only(open_shelf, monkeypatch):
    shelf = open_shelf(embedder=Scattered())
    shelf.say(*(f"lamp {number}" for number in range(300)))
    shelf.recall("lamp")
    counted, count = [], snapshot.Horizon._count
    monkeypatch.setattr(
        snapshot.Horizon, "_count", lambda *given: counted.append(len(given[2])) or count(*given)
    )
    for number in (1, 2, 3):
        [id] = shelf.say(f"kite {number}", at=day(number))
        # A time after all that is stored is the present.
        assert id in shelf.ids("kite") and id in shelf.ids("kite", as_of=day(9).isoformat())
    assert counted == [1, 1, 1]


def test_only_the_supersessions_asked_about_are_worked_out(open_shelf):
    shelf = open_shelf(embedder=Scattered())
    sources = shelf.say(*(f"lamp {number}" for number in range(20)))
    notes = shelf.add_notes([shelf.record("lamp", [id]) for id in sources])
    for old, new in zip(notes[::2], notes[1::2], strict=True):
        shelf.supersede(old, new, day(1))
    with shelf.services.store.read(ANA) as view:
        cache, succession = view.cache, Succession.of(SearchScope.of(view, Filters()))
        old, new = cache.note_units[notes[0]] + cache.note_units[notes[1]]
        assert succession.outdated(np.array([0, 1, old, new])).tolist() == [1, 0, 1, 0]
        assert succession.successors[0] == [new]
        assert succession._following.keys() == {old, new}
        assert len(succession.replaced) == 20


@pytest.mark.parametrize("early_but_latest", [[], [4], [4, 500]])
def test_the_latest_of_a_group_are_found_however_early_they_arrived(monkeypatch, early_but_latest):
    monkeypatch.setattr(views, "_FIRST_SPAN", 8)
    time, group = np.arange(1_000), np.arange(1_000) % 4 == 0
    time[early_but_latest] += 5_000
    units = Columns(time=(np.int64, 0), time_so_far=(np.int64, 0))
    units.extend(len(time), time=time, time_so_far=np.maximum.accumulate(time))
    expected = sorted(np.flatnonzero(group), key=lambda unit: -time[unit])[:10]
    assert views._latest(units, group, 10).tolist() == expected


def test_postings_keep_terms_apart_across_segments():
    index = KeywordIndex()
    for row, words in enumerate(["a a b c c c c c", "b b", "", "a"]):
        index.add(np.array([row]), [np.array([*map(term_key, words.split())], "<i8").tobytes()])
    found = index.postings(["c", "unknown", "a", "b"])
    entries = [(0, 0, 5), (2, 0, 2), (2, 3, 1), (3, 0, 1), (3, 1, 2)]
    assert list(zip(*found, strict=True)) == entries
    assert found.sizes(4).tolist() == [1, 0, 2, 2]


@pytest.fixture
def indexed(open_shelf, monkeypatch):
    """A shelf searched through Chroma, and how many results each request asked for."""
    policy = {"keyword_depth": 0, "dense_depth": 10, "note_depth": 10}
    shelf = open_shelf(embedder=Scattered(), exact_search_limit=0, index_batch=1, policy=policy)
    sources = shelf.say(*(f"lamp {number}" for number in range(120)))
    shelf.add_notes([shelf.record(f"kite {id}", [id]) for id in sources[::2]])
    index, depths = shelf.services.store.index, []
    nearest = index.nearest
    monkeypatch.setattr(index, "nearest", lambda *given: depths.append(given[2]) or nearest(*given))
    return shelf, depths


def test_sources_and_notes_share_a_request_to_chroma(indexed):
    shelf, depths = indexed
    assert shelf.recall("lamp 7")[0].text == "lamp 7"
    assert depths == [36]


@pytest.mark.parametrize(("comparisons", "requests"), [(0, [3, 6, 12, 24, 48]), (30, [3])])
def test_notes_behind_many_sources_are_still_found(indexed, monkeypatch, comparisons, requests):
    """By asking Chroma for more or, if that would cost more, by comparing them all."""
    monkeypatch.setattr("memorist.stores.view._COMPARISONS_FOR_A_RESULT", comparisons)
    shelf, depths = indexed
    query = shelf.services.query_vector("lamp 7")
    with shelf.services.store.read(ANA) as view:
        order = np.argsort(-view.vectors(np.arange(180)) @ query)
        allowed = np.isin(np.arange(180), order[30:90])
        [found] = view.nearest(query[None], allowed, 1)
    assert (found.tolist(), depths) == ([order[30]], requests)


def test_users_share_the_room_for_vectors(open_shelf, monkeypatch):
    monkeypatch.setattr("memorist.stores.indexes.vector_cache._IN_REGULAR_USE", 1)
    monkeypatch.setattr("memorist.stores.view._ALWAYS_CACHED", 10)
    shelf, held = open_shelf(embedder=Scattered(), max_cached_vectors=150), []
    for shelf.user in ("ana", "bea"):
        shelf.say(*(f"lamp {number}" for number in range(100)))
        with shelf.services.store.read(Owner(shelf.user)) as view:
            view.vectors(np.array([0])), view.vectors(np.array([1]))
            held.append(view.cache.vectors.count)
    assert held == [100, 2]

"""Which vectors are read from the ledger, and how many stay in memory."""

import numpy as np
import pytest

from memorist.stores.indexes import vector_cache
from memorist.stores.indexes.vector_cache import VectorCache

STORED = np.random.default_rng(0).normal(size=(1_000, 4)).astype(np.float32)


@pytest.fixture(autouse=True)
def _small(monkeypatch):
    monkeypatch.setattr(vector_cache, "_IN_REGULAR_USE", 20)
    monkeypatch.setattr(vector_cache, "_BLOCK", 64)


class Reader:
    def __init__(self, most=1_000):
        self.cache, self.most, self.read = VectorCache(), most, []

    def slots(self, passages, total=900):
        def read(missing):
            self.read += missing.tolist()
            return STORED[missing]

        slots = self.cache.load(np.array(passages), total, self.most, read)
        assert (self.cache.at(slots) == STORED[list(passages)]).all()
        return slots


def test_one_search_reads_only_its_own_and_regular_use_reads_each_once():
    reader = Reader()
    reader.slots([7, 3, 7])
    assert reader.read == [3, 7]
    reader.slots(range(30))
    reader.slots([500])
    assert sorted(reader.read) == list(range(900))
    reader.slots([899, 950], total=1_000)
    assert reader.read[900:] == [950]


def test_a_scope_past_the_limit_is_never_held_whole():
    reader = Reader(most=100)
    for start in range(0, 900, 30):
        reader.slots(range(start, start + 30))
        assert reader.cache.count <= 130


@pytest.mark.parametrize("passages", [range(0, 900, 3), range(899, 100, -1)])
def test_cosines_of_few_and_of_most(passages):
    reader = Reader()
    reader.slots(range(900))
    cosines = reader.cache.cosines(reader.slots(passages), STORED[:2])
    assert cosines == pytest.approx(STORED[list(passages)] @ STORED[:2].T, abs=1e-5)

"""The index and the fitted weights that go with a snapshot, kept from call to call."""

import threading
from weakref import WeakKeyDictionary

from memorist.retrieval.recommending.fitting import checkpoint, fitted_weights
from memorist.retrieval.recommending.item_signals import Space
from memorist.retrieval.recommending.past import Past, Timeline
from memorist.stores.activity import Activity
from memorist.stores.items import Catalogue
from memorist.stores.passages import Floats

# Past this many interactions, other people's count in steps of under 1% of the whole, so that a
# busy store is not indexed again for every arrival.
_EXACT_UP_TO = 1 << 17


class Crowd:
    """Serves all snapshots with one catalogue. No answer depends on what was asked before."""

    def __init__(self, catalogue: Catalogue) -> None:
        self.space = Space(catalogue.vectors)
        self._timeline = _indexed(Activity())
        self._weights: dict[int, Floats] = {}
        self._lock, self._fitting = threading.Lock(), threading.Lock()

    def past(self, activity: Activity, as_of: int) -> Past:
        end = activity.until(as_of)
        if end > _EXACT_UP_TO:
            end -= end % (1 << (end.bit_length() - 8))
        with self._lock:
            line = self._timeline
            if line.item is not activity.item and not line.begins_as(activity, end):
                self._timeline, self._weights = _indexed(activity), {}
            return Past(self._timeline, end)

    def weights(self, past: Past) -> Floats:
        end = checkpoint(past.end)
        with self._lock:
            known = self._weights if past.timeline is self._timeline else {}
        if end not in known:
            # Calls that need no fit do not wait for one.
            with self._fitting:
                known[end] = fitted_weights(Past(past.timeline, end), self.space)
        return known[end]


_crowds: WeakKeyDictionary[Catalogue, Crowd] = WeakKeyDictionary()
_listing = threading.Lock()


def crowd_of(catalogue: Catalogue) -> Crowd:
    with _listing:
        if catalogue not in _crowds:
            _crowds[catalogue] = Crowd(catalogue)
        return _crowds[catalogue]


def _indexed(activity: Activity) -> Timeline:
    return Timeline(activity.person, activity.item, activity.liking)

from itertools import count

import pytest

from memorist import Memory
from tests.support.chatting import Chat

_USERS = count()


@pytest.fixture(scope="module")
def _shared(tmp_path_factory):
    with Memory(tmp_path_factory.mktemp("memory")) as memory:
        yield memory


@pytest.fixture
def chat(_shared):
    """A new user of a store with no model."""
    return Chat(_shared, f"user-{next(_USERS)}")


@pytest.fixture
def distilled(open_modelled):
    """Ana, with the scripted model and no background thread."""
    return Chat(open_modelled(settings={"background": False}))

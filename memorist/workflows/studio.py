"""The graphs that `langgraph.json` lists. Their services come from `MEMORIST_*` variables."""

import os
import threading
from functools import cache

from platformdirs import user_data_path

from memorist.domain.settings import load_settings
from memorist.services import Services
from memorist.workflows.answer.graph import build_answer
from memorist.workflows.consolidate.graph import build_consolidate
from memorist.workflows.describe import build_describe
from memorist.workflows.recall.graph import build_recall
from memorist.workflows.recommend.graph import build_recommend
from memorist.workflows.remember.graph import build_remember
from memorist.workflows.tune.graph import build_tune

_opening = threading.Lock()


@cache
def _open() -> Services:
    # A folder of its own, so that trying things out neither locks nor changes an app's store.
    own = None if os.environ.get("MEMORIST_PATH") else user_data_path("memorist") / "studio"
    return Services(load_settings(None, path=own))


def _services() -> Services:
    with _opening:
        return _open()


remember = build_remember(_services, studio=True)
recall = build_recall(_services, studio=True)
answer = build_answer(_services, studio=True)
recommend = build_recommend(_services, studio=True)
consolidate = build_consolidate(_services, studio=True)
describe = build_describe(_services, studio=True)
tune = build_tune(_services, studio=True)

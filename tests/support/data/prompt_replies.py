"""A `right` and a `wrong` reply to each shipped prompt case, by agent and name. Model-labelled."""

import json

from tests.support.paths import CASES

_ROWS = map(json.loads, (CASES / "prompt_replies.jsonl").read_text("utf-8").splitlines())
REPLIES = {(row["agent"], row["case"]): row for row in _ROWS}

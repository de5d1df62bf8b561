"""A strong model's right answers, which rules about words once refused, must stand.

The replies are model-labelled. The verifier is scripted to support what it is asked.
"""

import json
import re

import pytest

from tests.support.paths import CASES

ROWS = map(json.loads, (CASES / "overruled.jsonl").read_text("utf-8").splitlines())
ANSWERS = [row for row in ROWS if row["agent"] == "responder"]


@pytest.mark.parametrize("row", ANSWERS, ids=lambda row: row["output"]["answer"][:20])
def test_the_answer_stands_with_its_own_citations(memory, modelled, server, row):
    lines = re.findall(r"^\d+\. \[([\d-]+).*?\] (?:(\w+): )?(.*?)(?: \[.*)?$", row["input"], re.M)
    for day, role, text in lines:
        memory.remember([(role or "user", text)], user_id="ana", at=day)
    reply = row["output"]
    cited = [lines[number - 1][2] for number in reply["citations"]]
    server.queue("responder", lambda r: reply | {"citations": [r.number_of(c[:25]) for c in cited]})
    answer = modelled.answer(json.loads(row["input"].rpartition("Question: ")[2]), user_id="ana")
    assert (answer.text, answer.abstained) == (reply["answer"], False)
    assert len(answer.citations) == len(cited) and server.calls("responder") == 1

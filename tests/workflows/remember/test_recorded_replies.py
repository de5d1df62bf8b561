"""A strong model's right replies, which rules about words once refused, must stand.

The replies are model-labelled. They were recorded before facts had quotes, so `QUOTES` were added
afterwards, and are model-labelled too. The verifier is scripted to support what it is asked.
"""

import json
import re

import pytest

from tests.support.paths import CASES
from tests.support.reading import texts
from tests.support.scripted import facts, linking, replacing

pytestmark = pytest.mark.slow

ROWS = map(json.loads, (CASES / "overruled.jsonl").read_text("utf-8").splitlines())
REPLIES = [row for row in ROWS if row["agent"] in ("extractor", "linker", "evolver")]
# By words that only that fact has.
QUOTES = {
    "is 2,500 a month": ["Rent's two and a half thousand a month"],
    "about ten years": ["Been veggie for about a decade"],
    "Leo has no": ["He's fine"],
    "type hints": ["never give me code without type hints"],
    "离职": ["今天 [2025-03-28]是最后一天，工牌交了"],
    "landlord": ["the landlord's putting it up by three hundred from April"],
    "price of sourdough": ["Sourdough goes from 4.50 to a fiver"],
    "4:30": ["swimming's on Wednesdays at half four now"],
    "eat meat": ["God no"],
    "New Year's": ["Haven't had a cigarette since New Year's"],
    "salary": ["sixty-two grand"],
    "搬家": ["搬过来一个多月了"],
    "妈妈": ["我妈说再养就跟我断绝关系"],
    "Dev quit": ["Dev quit on Friday, so we're one down"],
    "Wildfarmed": ["Lovely"],
    "Python 3.13": ["3.13 as of yesterday [2025-05-21]"],
    "blood test": ["Next blood test is two weeks from tomorrow"],
    "deferred Berlin": ["Stress fracture. Berlin's not happening, deferred to next year [2026]"],
    "Corsa broke": ["the Corsa finally died, picked up a used Leaf at the weekend"],
    "weekend before": ["picked up a used Leaf at the weekend"],
    "La Fe": ["Empecé en La Fe hace dos semanas"],
    "paga 700": ["Pago setecientos de alquiler"],
    "Walthamstow": ["we finally got the keys to a flat in Walthamstow on Saturday"],
}


def extractor_stands(memory, server, row, who):
    turns = re.findall(r"^\d+\. \[(\S+) \w+\] (\w+): (.*)$", row["input"], re.MULTILINE)
    chat = [(role, re.sub(r" \[\d{4}[-\d]*\]", "", json.loads(said))) for _, role, said in turns]
    found = row["output"]
    if "subject" in found:
        [quotes] = [quotes for words, quotes in QUOTES.items() if words in found["text"]]
        server.queue("extractor", facts(found | {"quotes": quotes}))
    else:
        server.queue("extractor", facts(topics=[found]))
    memory.remember(chat, at=turns[0][0], **who)
    return texts(memory.notes(**who)) == [found["text"]]


def linker_stands(memory, server, row, who):
    new, old, (about, other_about) = (row["output"][name] for name in ("new", "replaces", "about"))
    assert about == other_about
    memory.add_facts(old, at="2025-01-01", **who)
    server.queue("linker", replacing((new, old), about=about))
    memory.add_facts(new, at="2025-06-01", **who)
    return texts(memory.notes(**who)) == [new]


def evolver_stands(memory, server, row, who):
    shown = re.findall(r'^\d+\. "(.*?)" (\{.*)$', row["input"], re.MULTILINE)
    (old, labels), (new, _) = shown
    [revision] = row["output"]["notes"]
    earlier = json.loads(labels)["context"]
    server.always("linker", linking(("Berlin", "half"), ("Berlin", "fracture")))
    server.queue("evolver", {"notes": [{"note": 1, "context": earlier}]}, row["output"])
    for month, text in enumerate((old, earlier, new), 1):
        memory.add_facts(text, at=f"2025-0{month + 2}-30", **who)
    return memory.notes(**who)[0].context == revision["context"]


def test_nine_in_ten_stand(open_modelled, server):
    memory = open_modelled(settings={"coverage_check": False})
    stands = {"extractor": extractor_stands, "linker": linker_stands, "evolver": evolver_stands}
    refused, verified = [], 0
    for number, row in enumerate(REPLIES):
        server.requests.clear()
        if not stands[row["agent"]](memory, server, row, {"user_id": str(number)}):
            refused.append(row["output"])
        verified += bool(server.calls("verifier"))
    print(f"{len(REPLIES) - len(refused)} of {len(REPLIES)} stood; {verified} needed the verifier")
    assert len(REPLIES) == 37 and len(refused) <= 0.1 * len(REPLIES), refused

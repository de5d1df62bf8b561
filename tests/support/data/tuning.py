"""A memory whose policy has one known fault: it finds nothing for questions that ask where."""

from memorist.domain.policy import Policy
from memorist.domain.tuning import TuningQuestion
from memorist.workflows.tune.holdout import split

_THINGS = """anvil banjo canoe drum easel flute globe harp inkwell jigsaw kettle ladder mirror net
oboe piano quilt rake sled tent urn violin wrench yoyo zither barrel compass dagger funnel helmet"""
THINGS = _THINGS.split()
FAULTY = (
    Policy.only(words=1)
    .changed({"place.keyword_depth": 0})
    .model_dump(mode="json", exclude={"version"})
)


def fill(memory, user_id="ana", owner="Ana"):
    """It returns questions with evidence: four in five ask where, and so fail."""
    said = [f"{owner} left the {thing} in locker {100 + n}." for n, thing in enumerate(THINGS)]
    messages = [{"role": "user", "content": text} for text in said]
    stored = memory.remember(messages, user_id=user_id).stored
    return [
        {
            "question": f"Where is {owner}'s {thing}?" if n % 5 else f"Is {owner}'s {thing} safe?",
            "evidence": [entry.id],
            "user_id": user_id,
        }
        for n, (thing, entry) in enumerate(zip(THINGS, stored, strict=True))
    ]


def halves(questions):
    """The texts of the tuning questions, and of the held-out ones."""
    return [
        [q.question for q in half] for half in split([TuningQuestion(**q) for q in questions], 0)
    ]


def change(field, value, question_type="any"):
    changes = [{"field": field, "value": value, "question_type": question_type}]
    return {"diagnosis": f"It needs another {field}.", "changes": changes}


def rule(**fields):
    overrides = [{"field": "keyword_depth", "value": 50}]
    return {"diagnosis": "A rule.", "rules": [{"name": "wheres", "overrides": overrides} | fields]}


def ruling(decision):
    return {"decision": decision, "reason": "as scripted"}


MEND = change("keyword_depth", 50, "place")

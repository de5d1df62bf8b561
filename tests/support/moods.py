"""Scripted models for the state machine: honest, lying, babbling and down."""

import re

from tests.support.scripted import Fault, fact, facts, unscripted

INVENTED = "Zzyzx"
SLOTS = {"work at": "employer", "live in": "home", "bought a lamp from": "lamp"}
MARKER = re.compile(r"Qu[a-z]{4}x")


def _numbered(request):
    """The quoted text of each numbered line, before any list of links."""
    head = request.input.partition("\nLinks:")[0]
    return {int(n): text for n, text in re.findall(r'^(\d+)\. [^"]*"([^"]*)"', head, re.MULTILINE)}


def _slot(text):
    return next((slot for words, slot in SLOTS.items() if words in text), "")


def _extract(request):
    said = _numbered(request)
    found = [fact(text, n, subject="user", attribute=_slot(text)) for n, text in said.items()]
    topics = [fact(" ".join(said.values()), *said)] if len(said) > 1 else []
    return facts(*found, topics=topics)


def _route(request, verdict_of):
    pairs = {number: request.quoted(number) for number in request.lines}
    return {"verdicts": [{"pair": n, **verdict_of(*pair)} for n, pair in pairs.items()]}


def _link(request, replaces):
    said = _numbered(request)
    newest = request.schema["properties"]["links"]["items"]["properties"]["new"]["maximum"]
    pairs = [{"new": a, "other": b} for a in range(1, newest + 1) for b in said if a != b]
    about = {"new_about": "user: it", "other_about": "user: it"}
    echo = {"relation": "shared_topic", "reason": said[max(said)]}
    return {
        "replacements": [p | about for p in pairs if replaces(said[p["new"]], said[p["other"]])],
        "links": [pair | echo for pair in pairs],
    }


def _evolve(request):
    """Copies words from note to note, so that forgetting has to follow them."""
    said = _numbered(request)
    seen = MARKER.findall(request.input)
    return {"notes": [{"note": n, "context": said[max(said)], "keywords": seen[:5]} for n in said]}


def _same_slot(first, second):
    return _slot(first) == _slot(second) != "lamp"


def _honest_verdict(stored, new):
    return {"verdict": "replace" if _same_slot(stored, new) else "separate"}


def honest(request):
    agents = {
        "extractor": _extract,
        "router": lambda request: _route(request, _honest_verdict),
        "linker": lambda request: _link(request, _same_slot),
        "evolver": _evolve,
    }
    return agents.get(request.agent, unscripted)(request)


def _leaking(request):
    """Slips in words of other messages and of known notes, without saying that it used them."""
    seen = MARKER.findall(request.input)
    return lambda found: (
        found
        | {
            "text": f"{found['text']} {seen[0]} knows.",
            "quotes": [found["text"]],
            "keywords": seen[-3:],
        }
    )


def lying(request):
    if request.agent == "extractor":
        invented = fact(f"The user works at {INVENTED}.", max(request.lines))
        return facts(*map(_leaking(request), _extract(request)["facts"]), invented)
    if request.agent == "verifier" and "rulings" in request.schema["properties"]:
        invented = {number: INVENTED in line for number, line in request.lines.items()}
        verdicts = {n: "unsupported" if is_so else "supported" for n, is_so in invented.items()}
        return {"rulings": {number: {"verdict": one} for number, one in verdicts.items()}}
    if request.agent == "router":
        return _route(request, lambda stored, new: {"verdict": "merge", "text": stored})
    if request.agent == "linker":
        return _link(request, lambda first, second: True)
    if request.agent == "evolver":
        return {"notes": [{"note": 1, "context": f"It came from {INVENTED}."}]}
    return {"answer": INVENTED, "citations": [1]}


def failing_late(request):
    return honest(request) if request.agent == "extractor" else "I cannot decide."


MOODS = {
    "honest": honest,
    "lying": lying,
    "failing late": failing_late,
    "babbling": "Sure! Here is what I think.",
    "down": Fault(401),
}

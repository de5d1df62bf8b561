"""Telling questions, statements and courtesies apart in `memorist chat`."""

import re

from memorist.text.split import sentences

_QUESTION_MARK = re.compile(r"[?؟](?!\w)|[？¿]|[吗呢][。\s]*$")
_LEAD_IN = r"(?:(?:and|but|so|ok|okay|hey|hi|also|now|then|please)\b[\s,]*)*"
_SUBJECT = r"(?:i|you|we|he|she|it|they|there|my|our|your|his|her|their|the|that|this|an?)\b"
_REQUEST = re.compile(
    rf"{_LEAD_IN}(?:(?:tell|show) me|remind me (?:wh|how|of|about)\w*|list|summari[sz]e)\b", re.I
)
# "where do I live" and "did I say", but not "when I was young" or "will is my brother".
_QUESTION_ORDER = re.compile(
    rf"{_LEAD_IN}(?:(?:what|who|when|where|how)(?:s|'s)?\b(?!\s+{_SUBJECT})|(?:what|who|where|how)'?s\b"
    rf"|(?:why|which|whose)\b|(?:do|does|did|am|is|are|was|were|have|has|can|could|will|would"
    rf"|should)\s+{_SUBJECT})",
    re.I,
)
_COURTESIES = {
    r"hi|hello|hey|good (?:morning|afternoon|evening)": "Hello. Tell me something, or ask.",
    r"thanks|thank you|cheers": "You're welcome.",
    r"bye|goodbye|good night": "Goodbye. /quit leaves.",
}


def courtesy(text: str) -> str | None:
    """The reply to a turn that only greets, thanks or takes leave."""
    words = text.lower().rstrip(" .!")
    return next((reply for said, reply in _COURTESIES.items() if re.fullmatch(said, words)), None)


def asks(text: str) -> bool:
    """A question mark in any script, or English that is worded as a question or a request."""
    return bool(_QUESTION_MARK.search(text)) or any(
        _REQUEST.match(sentence) or (_QUESTION_ORDER.match(sentence) and sentence[-1] not in ".!")
        for sentence in map(str.strip, sentences(text))
    )

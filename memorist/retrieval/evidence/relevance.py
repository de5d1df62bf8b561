"""Whether a hit bears on a question at all. Ranks cannot say: something always comes first."""

from collections.abc import Sequence

from memorist.domain.results import Hit
from memorist.text.split import sentences
from memorist.text.terms import ideographs, terms

RELEVANT = 0.2
"""A model may rest an inference on such a hit."""
ANSWERS = 0.28
"""With no model, such a hit is given as the answer."""
_WORDS_WEIGHT = 0.3


def support(question: str, text: str, cosine: float, languages: Sequence[str]) -> float:
    """Their cosine, raised by the share of the question's terms that the text has."""
    asked, said = ({*terms(part, languages), *ideographs(part)} for part in (question, text))
    return cosine + _WORDS_WEIGHT * len(asked & said) / max(1, len(asked))


def only_asks(hit: Hit) -> bool:
    """Earlier questions resemble a question most, and answer nothing."""
    said = [sentence.strip() for sentence in sentences(hit.text)]
    return all(sentence.endswith(("?", "？")) for sentence in said if sentence)

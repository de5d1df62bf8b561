"""Recognising questions whose answer is a time or a duration."""

import re

_UNIT = r"(?:date|day|weekday|week|month|year|season|time)"
_ASKS_WHEN = re.compile(
    "|".join(
        (
            # "When I was young, ..." opens a clause; "when did I ..." opens a question.
            (
                r"\bwhen(?:'s|\s+(?:exactly|did|do|does|is|was|are|were|will|would|has|have|had"
                r"|should|can|could|am)\b|\s?\?)"
            ),
            r"^\W{0,3}when\b(?!\s+(?:i|you|he|she|it|we|they|my|the)\b)",
            r"\b(?:remember|recall|know|tell me|remind me)\s+when\b",
            rf"\b(?:what|which)(?:(?:'s|\s+is|\s+was)\s+the)?\s+{_UNIT}\b",
            (
                r"\bhow\s+(?:long|soon|recently|much\s+time"
                r"|many\s+(?:minute|hour|day|week|month|year)s)\b"
            ),
            (
                r"\b(?:wann|wie\s+lange|cuándo|cuánto\s+tiempo|combien\s+de\s+temps|hoe\s+lang"
                r"|quanto\s+tempo|как\s+долго|как\s+давно)\b"
            ),
            r"^\W{0,3}(?:quand|quando|wanneer|когда)\b[^?,]{0,200}\?",
            (
                "什么时候|什麼時候|什么时间|啥时候|何时|何時|哪一?[天年]|哪个月|几月|几号|几点|多久"
                "|多长时间|多少天|星期几|周几|いつ(?!も|か(?!ら)|でも)|何[年月日曜]|언제"
            ),
        )
    )
)


def asks_when(text: str) -> bool:
    """Whether the question asks for a time or a duration."""
    return _ASKS_WHEN.search(text.lower().replace("\u2019", "'")) is not None

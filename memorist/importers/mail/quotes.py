"""Taking out of a reply what it quotes from mail that is stored anyway, and nothing else."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Literal, NamedTuple

from memorist.text.split import CJK

Role = Literal["own", "introduction", "quoted"]

_WROTE = re.compile(
    r"(?=.*[\d@]).*(?:wrote|writes|schrieb|écrit|escribió|escreveu|scritto|schreef|skrev|napisał"
    r"|писал|写道|寫道|작성|>).*[:：]",
    re.IGNORECASE,
)
_WROTE_OPENING = re.compile(r"(?:On|Am|Le|El|Em|Il|Op|Den) .*\d{4}.*\d:\d\d")
_BANNER = re.compile(
    r"-{2,} ?[^-]*(?:message|nachricht|mensa[jg]e|bericht|original|邮件|メッセージ)[^-]* ?-{2,}"
    r"|Begin forwarded message:",
    re.IGNORECASE,
)
_SENDER = re.compile(r"\*?(?:From|Von|De|Da|Van|Från|Fra|Od|От|发件人|差出人)\s?[:：]", re.I)
_FIELD = re.compile(
    r"\*?(?:Sent|Date|To|Cc|Reply-To|Subject|Gesendet|Datum|An|Betreff|Envoyé|À|Objet|Enviad[oa]"
    r"(?: el| em)?|Fecha|Data|Para|Asunto|Assunto|Inviato|A|Oggetto|Verzonden|Aan|Onderwerp"
    r"|Отправлено|Кому|Тема|发送时间|收件人|主题|送信日時|宛先|件名)\s?[:：]",
    re.IGNORECASE,
)
# What a mail program adds when it quotes HTML as text.
_ADDED = re.compile(r"<(?:https?|mailto|tel):[^<>\n]*>|\[(?:image|cid):[^\[\]\n]*\]")
_WORD = re.compile(rf"[{CJK}]|[^\W_{CJK}]+|[\u2600-\u27bf\U0001f300-\U0001faff€$£¥%]")
_LONGEST_INTRODUCTION = 300
# Fewer words than this could be in the other mail by chance.
_DISTINCTIVE_WORDS = 5


class _Piece(NamedTuple):
    role: Role
    lines: list[str]


def comparable(text: str) -> str:
    """Its words alone, line by line, so that wrapping and quote marks do not matter."""
    lines = (_ADDED.sub(" ", line) for line in text.casefold().split("\n"))
    return "\n".join(filter(None, (" ".join(_WORD.findall(line)) for line in lines)))


def own_text(text: str) -> str | None:
    """What the sender wrote for certain; None if the text quotes nothing."""
    pieces = list(_pieces(text))
    if all(piece.role != "quoted" for piece in pieces):
        return None
    return "\n".join(line for piece in pieces if piece.role == "own" for line in piece.lines)


def without_known_quotes(text: str, others: Iterable[str], least_share: float = 0.0) -> str:
    """`others` are `comparable` texts. Nothing goes unless `least_share` of the quotes would."""
    joined = "\n".join(others)
    whole_lines, running = set(joined.split("\n")), " " + joined.replace("\n", " ") + " "

    def is_known(passage: str) -> bool:
        words = comparable(passage).replace("\n", " ")
        if not words:
            return "http" not in passage
        is_distinctive = words.count(" ") + 1 >= _DISTINCTIVE_WORDS
        return words in whole_lines or (is_distinctive and f" {words} " in running)

    def unknown(lines: list[str]) -> list[str]:
        return [] if is_known("\n".join(lines)) else [line for line in lines if not is_known(line)]

    pieces = list(_pieces(text))
    left = [_Piece(role, unknown(lines) if role == "quoted" else lines) for role, lines in pieces]
    before, after = _quoted_size(pieces), _quoted_size(left)
    if not joined or after == before or after > (1 - least_share) * before:
        return text
    return _joined(left)


def _quoted_size(pieces: list[_Piece]) -> int:
    return sum(len(line) for role, lines in pieces if role == "quoted" for line in lines)


def _joined(pieces: list[_Piece]) -> str:
    """An introduction stays only if some of what it introduces does."""
    kept: list[str] = []
    has_quote = keeps_quote = is_used = False
    for role, lines in reversed(pieces):
        if role == "quoted":
            if is_used:
                has_quote = keeps_quote = is_used = False
            has_quote, keeps_quote = True, keeps_quote or bool(lines)
        is_used = is_used or role == "introduction"
        if role == "introduction" and has_quote and not keeps_quote:
            continue
        if lines:
            kept.append("\n".join(lines))
    return "\n\n".join(reversed(kept))


def _pieces(text: str) -> Iterator[_Piece]:
    """Paragraphs, also cut where the role or the depth of quoting changes."""
    lines = text.split("\n")
    depths = [line.count(">", 0, len(line) - len(line.lstrip("> \t"))) for line in lines]
    bare = [line.lstrip("> \t").strip() for line in lines]
    marked = zip(_roles(bare, depths), depths, map(bool, bare), lines, strict=True)
    for (role, _, has_text), group in groupby(marked, key=lambda each: each[:3]):
        if has_text:
            yield _Piece(role, [each[3] for each in group])


def _roles(lines: list[str], depths: list[int]) -> Iterator[Role]:
    """Outlook and forwards mark no lines: all that follows their header may be a quotation."""
    is_below_header = is_in_header = False
    for index, line in enumerate(lines):
        after = lines[index + 1 : index + 5]
        is_short = len(line) <= _LONGEST_INTRODUCTION
        is_sender = _SENDER.match(line) and sum(bool(_FIELD.match(each)) for each in after) > 1
        opens = is_sender or (is_short and _BANNER.fullmatch(line))
        is_rule = line.startswith("_____") and not line.strip("_") and _SENDER.match("".join(after))
        is_in_header = bool(opens or is_rule or (is_in_header and _FIELD.match(line)))
        is_wrapped = is_short and _WROTE_OPENING.match(line) and "".join(after[:1]).endswith(":")
        is_wrote = is_short and (_WROTE.fullmatch(line) or line == "wrote:" or is_wrapped)
        is_deeper_next = any(depth > depths[index] for depth in depths[index + 1 : index + 4])
        if is_in_header or (is_wrote and is_deeper_next):
            is_below_header = is_below_header or (is_in_header and not depths[index])
            yield "introduction"
        else:
            yield "quoted" if depths[index] or is_below_header else "own"

"""Masking keys and tokens of known formats, private keys and card numbers."""

import re
from functools import cache
from importlib import import_module

KEY, PRIVATE_KEY, CARD = "key", "private key", "card number"

# The plugins of detect-secrets whose formats no order number or ordinary word has.
_PLUGINS = {
    "aws": "AWSKeyDetector",
    "azure_storage_key": "AzureStorageKeyDetector",
    "basic_auth": "BasicAuthDetector",
    "discord": "DiscordBotTokenDetector",
    "github_token": "GitHubTokenDetector",
    "gitlab_token": "GitLabTokenDetector",
    "jwt": "JwtTokenDetector",
    "mailchimp": "MailchimpDetector",
    "pypi_token": "PypiTokenDetector",
    "sendgrid": "SendGridDetector",
    "slack": "SlackDetector",
    "square_oauth": "SquareOAuthDetector",
    "stripe": "StripeDetector",
    "telegram_token": "TelegramBotTokenDetector",
}
# What it lacks: today's keys of OpenAI, Anthropic, Google, Hugging Face, Groq, xAI, npm and GitHub.
_OTHER_KEYS = (
    r"sk-(?=[\w-]*\d)(?=[\w-]*[A-Za-z\d]{16})[\w-]{20,}|AIza[\w-]{35}|GOCSPX-[\w-]{28}"
    r"|(?:hf|gsk|npm|whsec|sk_test)_[A-Za-z\d]{24,}|xai-[A-Za-z\d]{40,}|github_pat_\w{40,}"
    r"|(?i:aws_secret_access_key)\s{0,3}[=:]\s{0,3}([\w/+]{40})"
)
# A key stands in a run of at least this many characters without a space.
_LONG_RUN = re.compile(r"[!-~]{16,}")
_TOKEN_CHARS = re.compile(r"(?:[\w+/=-]|\.(?=\w))*", re.ASCII)
_BEFORE_A_RUN = 48
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,8}-----"
    r"(?:(?:[^-]|-(?!----))*+-----END [A-Z ]{1,40}-----|(?:\s++[A-Za-z\d+/=]{16,}+)*+)"
)
_CARD = re.compile(
    r"(?<![\w+#/=-])(?<!\d[ .,])"
    r"(?:\d{4}([ \xa0-]?)\d{4}\1\d{4}\1\d{4}|3[47]\d\d([ \xa0-]?)\d{6}\2\d{5})"
    r"(?!\w|[ \xa0-]\d{4}\b)",
    re.ASCII,
)
# Visa, Mastercard, American Express, Discover, JCB and UnionPay.
_ISSUER = re.compile(r"4|5[1-5]|2(?:2[2-9]|[3-6]|7[0-2])|3[47]\d{13}$|6011|6[25]|35[2-8]")
# One in ten long numbers has a card's check digit, so a label such as "order" spares it.
_LABEL = re.compile(
    r"(card|visa|amex|tarjeta|cart[eaã]|karte|карт|卡|カード)"
    r"|order|track|parcel|shipment|invoice|booking|ticket|serial|imei|\bref|pedido|commande|bestell"
    r"|sendung|订单|单号|注文",
    re.IGNORECASE,
)
_LABEL_CHARS = 40


def mask_secrets(text: str) -> tuple[str, set[str]]:
    """Return the text with each secret replaced by its kind in brackets, and those kinds."""
    spans = [(*match.span(), PRIVATE_KEY) for match in _PRIVATE_KEY.finditer(text)]
    spans += [(*match.span(), CARD) for match in _CARD.finditer(text) if _is_card(match)]
    for run in _LONG_RUN.finditer(text):
        spans += [(start, end, KEY) for start, end in _keys(text, *run.span())]
    pieces, kinds, reached = [], set(), 0
    for start, end, kind in sorted(spans):
        if start >= reached:
            pieces += [text[reached:start], f"[{kind} masked]"]
            kinds.add(kind)
        reached = max(reached, end)
    return "".join([*pieces, text[reached:]]), kinds


def _keys(text: str, start: int, end: int) -> list[tuple[int, int]]:
    spans = []
    for pattern in _key_patterns():
        for match in pattern.finditer(text, max(0, start - _BEFORE_A_RUN), end):
            # A pattern has a group for the secret in its setting, or for a mere prefix.
            if match.lastindex and match.start(1) > match.start() and not match[0].startswith("gl"):
                spans.append(match.span(1))
            elif rest := _TOKEN_CHARS.match(text, match.end()):
                spans.append((match.start(), rest.end()))
    return spans


@cache
def _key_patterns() -> list[re.Pattern[str]]:
    modules = {name: import_module(f"detect_secrets.plugins.{name}") for name in _PLUGINS}
    known = [p for name, kind in _PLUGINS.items() for p in getattr(modules[name], kind).denylist]
    # A key does not begin inside a word, which also keeps the search linear.
    return [
        re.compile(
            p.pattern if p.pattern.startswith("://") else rf"(?<![A-Za-z0-9_-])(?:{p.pattern})",
            p.flags,
        )
        for p in (*known, re.compile(_OTHER_KEYS, re.ASCII))
    ]


def _is_card(match: re.Match[str]) -> bool:
    digits = re.sub(r"\D", "", match[0])
    doubled = (int(digit) * (1 + place % 2) for place, digit in enumerate(reversed(digits)))
    if sum(value // 10 + value % 10 for value in doubled) % 10 or not _ISSUER.match(digits):
        return False
    labels = list(
        _LABEL.finditer(match.string, max(0, match.start() - _LABEL_CHARS), match.start())
    )
    return not labels or bool(labels[-1][1])

"""The manual's pages, and the fenced blocks in them."""

from markdown_it import MarkdownIt

from tests.support.paths import CHECKOUT

PAGES = sorted(
    path.relative_to(CHECKOUT).as_posix()
    for path in [*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/**/*.md")]
)


def tokens_of(page):
    return MarkdownIt().enable("table").parse((CHECKOUT / page).read_text(encoding="utf-8"))


def blocks_of(page):
    return [token for token in tokens_of(page) if token.type == "fence"]


def is_python(block):
    return block.info.lower().startswith("py")

"""The manual's links, anchors and source paths lead somewhere."""

import re
from urllib.parse import urlsplit

import pytest

from tests.support.docs import PAGES, blocks_of, tokens_of
from tests.support.paths import CHECKOUT

_PATH = re.compile(r"(?<![\w/.$-])(?:memorist|tests|docs|examples|benchmarks)/[\w/.-]*[\w/]")
_MODULE = re.compile(r"python -m ((?:tests|benchmarks)\.[\w.]+)")
# In the user's data and cache folders.
_NOT_SOURCE = {"memorist/memory", "memorist/studio", "memorist/eval-replies"}


def inline(page, *types):
    spans = (span for token in tokens_of(page) for span in token.children or ())
    return [span for span in spans if span.type in types]


def links_of(page):
    """Each relative link, as the file that it names and its anchor."""
    spans = inline(page, "link_open", "image")
    urls = (urlsplit(span.attrs.get("href") or span.attrs["src"]) for span in spans)
    here = CHECKOUT / page
    return [
        ((here.parent / url.path).resolve() if url.path else here, url.fragment)
        for url in urls
        if not url.scheme
    ]


def anchors_of(page):
    """As GitHub makes them from headings."""
    tokens = tokens_of(page)
    titles = (tokens[n + 1].content for n, t in enumerate(tokens) if t.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES)
def test_links_and_anchors_exist(page):
    broken = [
        f"{file}#{anchor}"
        for file, anchor in links_of(page)
        if not file.exists() or (anchor and anchor not in anchors_of(file))
    ]
    assert broken == []


@pytest.mark.parametrize("page", PAGES)
def test_source_paths_exist(page):
    code = "\n".join(token.content for token in [*inline(page, "code_inline"), *blocks_of(page)])
    paths = set(_PATH.findall(code)) - _NOT_SOURCE
    paths |= {f"{module.replace('.', '/')}.py" for module in _MODULE.findall(code)}
    assert [path for path in paths if not (CHECKOUT / path).exists()] == []


def test_the_architecture_page_names_every_folder_and_only_real_files():
    package = CHECKOUT / "memorist"
    code = {span.content for span in inline("docs/architecture.md", "code_inline")}
    paths = {path for path in code if re.fullmatch(r"[\w/]+(/|\.py|\.txt)", path)}
    paths -= {"memorist/", "tests/"}
    assert [path for path in paths if not (package / path).exists()] == []
    assert {f"{file.parent.name}/" for file in package.glob("*/__init__.py")} <= paths


def test_the_readme_links_to_every_page():
    linked = {file for file, _ in links_of("README.md")}
    assert [page for page in PAGES if CHECKOUT / page not in linked] == ["README.md"]

"""pyproject.toml declares all that the package imports."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import memorist

PACKAGE = Path(memorist.__file__).parent
PROJECT = tomllib.loads((PACKAGE.parent / "pyproject.toml").read_text("utf-8"))["project"]
# Where each extra may be imported.
HOMES = {
    "mcp": ("interfaces/mcp/", "interfaces/cli/admin/mcp.py"),
    "media": ("importers/",),
    "office": ("importers/",),
    "postgres": ("stores/", "runtime/worker.py"),
    "sentence-transformers": ("stores/embedder.py", "evaluation/bench/systems.py"),
    "server": ("interfaces/http/", "interfaces/mcp/"),
}


def names(requirements):
    return {re.sub(r"[_.]", "-", re.match(r"[\w.-]+", line)[0]).lower() for line in requirements}


def imports(file):
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


def test_every_import_is_declared_in_the_core_or_its_extra():
    providers, undeclared = packages_distributions(), {}
    for file in PACKAGE.rglob("*.py"):
        place, allowed = file.relative_to(PACKAGE).as_posix(), names(PROJECT["dependencies"])
        for extra, homes in HOMES.items():
            if place.startswith(homes):
                allowed |= names(PROJECT["optional-dependencies"][extra])
        for module in set(imports(file)) - sys.stdlib_module_names - {"memorist"}:
            if not names(providers.get(module, [module])) & allowed:
                undeclared[module] = place
    assert undeclared == {}

"""No module of the package is in an import circle."""

from graphlib import CycleError, TopologicalSorter

import grimp
import pytest


def test_no_module_is_in_an_import_circle():
    # The graph has the imports inside functions, and those for type checkers, too.
    graph = grimp.build_graph("memorist", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert "memorist.operations.correct" in imports["memorist.memory"]
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        pytest.fail(f"These import each other: {' -> '.join(reversed(error.args[1]))}")

"""The public API explains itself: each argument and each field is named in a docstring."""

import ast
import inspect
import re
from itertools import pairwise

import pytest
from pydantic import BaseModel

import memorist
from memorist import Memory, RemoteMemory, langchain
from memorist.domain import notes, results, tuning

CLASSES = [
    Memory,
    RemoteMemory,
    langchain.MemoryMiddleware,
    langchain.MemoryNodes,
    langchain.MemoryRetriever,
]
METHODS = {
    f"{owner.__name__}.{name}": getattr(owner, name)
    for owner in CLASSES
    for name in vars(owner)
    if inspect.isfunction(getattr(owner, name, None)) and not name.startswith(("_", "model_"))
}
CALLS = METHODS | {call.__name__: call for call in [*CLASSES, langchain.memory_tools]}
EXPORTED = [getattr(memorist, name) for name in memorist.__all__]
MODELS = [
    *(model for model in EXPORTED if issubclass(model, BaseModel)),
    *(results.ReceiptEntry, results.Usage, results.AgentUsage, results.Pending),
    *(results.PolicyVersion, notes.Quote, tuning.Round, tuning.HeldOut),
]


def named_in(docstring):
    """The names under `Args:`, or those in backticks if there is no such section."""
    section = re.search(r"^Args:\n((?: .*\n?)+)", docstring, re.MULTILINE)
    if not section:
        return set(re.findall(r"`(\w+)`", docstring))
    entries = re.findall(r"^    \**(\w[\w, ]*):", section[1], re.MULTILINE)
    return {name for entry in entries for name in entry.split(", ")}


def test_each_public_call_names_each_of_its_arguments():
    missing = {}
    for name, call in CALLS.items():
        # A remote method takes `*arguments` and `**keywords`, which stand for the local one's.
        signed = CALLS[name.removeprefix("Remote")] if name.startswith("RemoteMemory.") else call
        if inspect.isclass(call):
            signed = call.__init__
            call = signed if signed.__doc__ else call
        assert call.__doc__, f"{name} has no docstring"
        taken = inspect.signature(signed).parameters.keys() - {"self"}
        if unnamed := taken - named_in(inspect.cleandoc(call.__doc__)):
            missing[name] = unnamed
    assert not missing


def test_a_remote_method_shows_the_help_of_the_local_one():
    for name in ("recall", "arecall", "stream_answer", "export"):
        assert inspect.getdoc(getattr(RemoteMemory, name)) == inspect.getdoc(getattr(Memory, name))


@pytest.mark.parametrize("model", MODELS)
def test_each_field_of_a_public_type_has_a_docstring(model):
    body = ast.parse(inspect.getsource(model)).body[0].body
    bare = [
        field.target.id
        for field, after in pairwise([*body, None])
        if isinstance(field, ast.AnnAssign) and not isinstance(after, ast.Expr)
    ]
    assert not bare

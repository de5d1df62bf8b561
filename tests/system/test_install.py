"""The package works once installed, away from the checkout.

Each environment borrows this one's dependencies, but not its editable copy of Memorist.
"""

import json
import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.support.paths import CHECKOUT
from tests.support.scripted import MODEL, citing

pytestmark = pytest.mark.slow


def run(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(
        command, cwd=cwd, env=environment, capture_output=True, encoding="utf-8", timeout=600
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(folder):
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, cwd=CHECKOUT)
    return str(next(folder.glob("*.whl")))


def git_url(_folder):
    if not (CHECKOUT / ".git").exists():
        pytest.skip("This copy is not a git checkout.")
    return f"git+{CHECKOUT.as_uri()}"


@pytest.fixture(scope="module", params=[wheel, git_url])
def installed(request, tmp_path_factory):
    """The folder of scripts in a new environment that has Memorist installed."""
    root = tmp_path_factory.mktemp("installed")
    requirement = request.param(root)
    venv.create(root / "env", symlinks=os.name != "nt")
    paths = sysconfig.get_paths("venv", vars=dict.fromkeys(("base", "platbase"), root / "env"))
    Path(paths["purelib"], "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    scripts = Path(paths["scripts"])
    offline = ("--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed")
    run(scripts / "python", "-m", "pip", "install", *offline, requirement, cwd=root)
    found = run(scripts / "python", "-c", "import memorist; print(memorist.__file__)", cwd=root)
    assert Path(found.strip()).is_relative_to(paths["purelib"])
    return scripts


def ask_about_a_fact(installed, folder, *model):
    memorist, store = installed / "memorist", ("--path", folder / "memory")
    run(memorist, "remember", "--facts", "The user lives in Porto.", *store, cwd=folder)
    question = ("answer", "Where do I live?", "--json")
    return json.loads(run(memorist, *question, *store, *model, cwd=folder))


def test_the_demo_runs_and_leaves_nothing_behind(installed, tmp_path, data_home):
    steps = json.loads(run(installed / "memorist", "demo", "--json", cwd=tmp_path))
    today = next(step["result"] for step in steps if step["call"] == "answer")
    assert "Glasgow" in today["text"]
    assert not [*tmp_path.iterdir(), *data_home.iterdir()]


def test_coordinates_are_named_from_the_packaged_towns(installed, tmp_path):
    code = "from memorist.text.places import place_name; print(place_name(43.4674, 11.8851))"
    assert run(installed / "python", "-c", code, cwd=tmp_path).strip() == "Arezzo, Tuscany, Italy"


def test_a_model_is_called_with_the_packaged_prompt(installed, tmp_path, server):
    server.queue("responder", citing("Porto", "You live in Porto."))
    answer = ask_about_a_fact(installed, tmp_path, "--model", MODEL, "--base-url", server.url)
    assert (answer["text"], answer["generated"]) == ("You live in Porto.", True)
    assert server.requests_of("responder")[0].messages[0]["role"] == "system"


@pytest.mark.live
def test_a_real_model_is_called(installed, tmp_path):
    model, base_url = (os.environ.get(f"MEMORIST_LIVE_{name}") for name in ("MODEL", "BASE_URL"))
    if not model or not base_url:
        pytest.skip("Set MEMORIST_LIVE_MODEL and MEMORIST_LIVE_BASE_URL.")
    answer = ask_about_a_fact(installed, tmp_path, "--model", model, "--base-url", base_url)
    print(answer["text"], answer["usage"])
    usage = answer["usage"]["by_agent"]["responder"]
    assert usage["calls"] >= 1
    assert usage["output_tokens"] > 0
    # A weak model may abstain, but whatever it cites is what was stored.
    assert answer["abstained"] or "Porto" in answer["citations"][0]["text"]

"""Overriding prompts from a folder."""

import shutil

import pytest

from memorist.domain.errors import InvalidInputError
from memorist.prompts import load_prompts, shipped_text
from tests.support.paths import CASES
from tests.support.scripted import verbatim

OWN = 'Note café visits as {"facts": []}.\n--- input ---\nChat:\n{messages}\n{known}{focus}\n'


@pytest.fixture
def prompts(tmp_path):
    (tmp_path / "prompts").mkdir()
    return tmp_path / "prompts"


def test_an_override_reaches_its_agent_alone_and_marks_its_notes(open_modelled, server, prompts):
    (prompts / "extractor.txt").write_text(OWN, encoding="utf-8")
    server.always("extractor", verbatim)
    open_modelled().remember("I keep bees.", user_id="ben")
    memory = open_modelled(settings={"prompts_dir": prompts})
    memory.remember("I keep bees.", user_id="ana")
    memory.answer("What do I keep?", user_id="ana")
    request = server.requests_of("extractor")[-1]
    assert request.messages[0]["content"].startswith('Note café visits as {"facts": []}.\n\n')
    assert request.input.startswith("Chat:\n1. ")
    system = server.requests_of("responder")[0].messages[0]["content"]
    assert system.rpartition("\n\n")[0] in shipped_text("responder")
    assert len({memory.notes(user_id=name)[0].prompt_hash for name in ("ana", "ben")}) == 2


def test_instructions_alone_keep_the_shipped_input(prompts):
    (prompts / "Router.TXT").write_text("Be strict.")
    (prompts / "README.md").write_text("Our prompts.")
    assert load_prompts(prompts)["router"].fill({"pairs": "1. x"}) == ("Be strict.", "1. x")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_prompt_saved_on_windows_is_the_same_prompt(prompts, encoding):
    (prompts / "extractor.txt").write_text(OWN, encoding="utf-8")
    expected = load_prompts(prompts)
    (prompts / "extractor.txt").write_text(OWN, encoding=encoding, newline="\r\n")
    assert load_prompts(prompts) == expected


@pytest.mark.parametrize(
    ("name", "text", "named"),
    [
        ("extractor.txt", OWN + "{mesages}", "unknown placeholder {mesages}"),
        ("extractor.txt", OWN + "{messages.text}", "unknown placeholder"),
        (
            "extractor.txt",
            "Be brief.\n--- input ---\n{known}{focus}",
            "lacks the placeholder {messages}",
        ),
        ("extractor.txt", " \n", "is empty"),
        ("extracter.txt", OWN, "names no agent"),
        ("extractor.md", OWN, "extractor.txt"),
    ],
)
def test_a_bad_prompt_is_an_error_at_load(open_memory, prompts, name, text, named):
    (prompts / name).write_text(text, encoding="utf-8")
    with pytest.raises(InvalidInputError) as refusal:
        open_memory(settings={"prompts_dir": prompts})
    assert named in str(refusal.value) and name in str(refusal.value)


def test_a_missing_folder_is_an_error(open_memory, prompts):
    with pytest.raises(InvalidInputError, match="prompts_dir"):
        open_memory(settings={"prompts_dir": prompts / "missing"})


def test_the_first_releases_prompts_load_but_for_the_extractors(open_memory, prompts):
    shutil.copytree(CASES / "release-0.1.0/prompts", prompts, dirs_exist_ok=True)
    with pytest.raises(
        InvalidInputError, match=r"extractor\.txt.*\{known\}.*memorist prompts eject"
    ):
        open_memory(settings={"prompts_dir": prompts})
    (prompts / "extractor.txt").unlink()
    loaded = load_prompts(prompts)
    assert all(loaded[file.stem].text == file.read_text("utf-8") for file in prompts.iterdir())
    assert loaded["verifier"].sections["notes"] == load_prompts(None)["verifier"].sections["notes"]

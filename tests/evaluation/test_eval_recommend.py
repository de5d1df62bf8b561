import json
from typing import get_args

import pytest

from memorist import Memory
from memorist.domain.settings import Ablation
from memorist.evaluation.recommend.baselines import ITEM_KNN
from memorist.evaluation.recommend.results import MODEL as BY_MODEL
from memorist.evaluation.recommend.results import MODEL_OR_KEPT, NO_MODEL
from memorist.interfaces.cli.evaluate.recommending import AblationChoice
from memorist.writes.notes import candidates
from tests.evaluation.test_eval_commands import report_of, run
from tests.support.data.rated import write_amazon, write_movielens
from tests.support.scripted import MODEL, Fault, fact, facts

pytestmark = pytest.mark.slow


@pytest.fixture
def films(tmp_path):
    return ["recommend", "movielens", write_movielens(tmp_path / "films"), "--candidates", 4]


@pytest.fixture
def with_model(server):
    return ["--model", MODEL, "--base-url", server.url, "--no-cache", "--history", 2]


def saved(path):
    return [json.loads(line) for line in path.read_text().splitlines()[1:]]


def systems(report):
    return [draw["systems"] for draw in report["draws"]]


def last_is_best(request):
    scores = [{"candidate": n, "memories": [], "reason": "Fits.", "score": n} for n in range(1, 5)]
    return {"scores": scores}


def test_tables_are_markdown_and_the_users_own_store_is_left_alone(films, tmp_path, monkeypatch):
    monkeypatch.setenv("MEMORIST_PATH", str(tmp_path / "own"))
    monkeypatch.setenv("MEMORIST_DATABASE_URL", f"sqlite:///{tmp_path}/own.db")
    result = run(*films)
    assert result.exit_code == 0, result.output
    assert "4 candidates, popularity negatives (12 users)" in result.stdout
    assert result.stdout.count("|  | Hit@1 | Hit@3 | Hit@5 | NDCG@3 | NDCG@5 | 95% interval |") == 2
    assert f"| {NO_MODEL} | " in result.stdout
    assert f"| {ITEM_KNN} | " in result.stdout
    assert "20 items in" in result.stdout
    assert not list(tmp_path.glob("own*"))


def test_a_kept_store_gives_the_same_figures_and_never_holds_a_test_user(tmp_path):
    valid = [("a", "0 1", 2), ("b", "0 1 2", 3), ("c", "4 5", 6)]
    folder = write_amazon(tmp_path / "pens", valid, [("t", "0", 1), ("u", "7 4", 5)])
    command = ["recommend", "amazon", folder, "--candidates", 4, "--store", tmp_path / "kept"]
    first, second = report_of(*command), report_of(*command)
    assert (first["loading"]["reused"], second["loading"]["reused"]) == (False, True)
    assert systems(first) == systems(second)
    with Memory(tmp_path / "kept") as memory:
        assert memory.users() == ["a", "b", "c"]
    write_amazon(folder, valid[:2], [("t", "0", 1)])
    assert "other data" in run(*command).output


def test_a_folder_of_other_files_is_not_taken_for_a_store(films, tmp_path):
    result = run(*films, "--store", tmp_path)
    assert (result.exit_code, "new or empty folder" in result.output) == (2, True)


def test_the_model_distils_only_the_latest_history_before_the_target(
    films, with_model, server, tmp_path
):
    server.always("recommender", last_is_best)
    report = report_of(*films, *with_model, "--users", 1, "--results", tmp_path / "results")
    (result,) = saved(tmp_path / "results")
    user = int(result["user"])
    name = "Silly Wedding" if user % 2 else "Haunted Crypt"
    shown = "".join(request.text for request in server.requests_of("extractor"))
    steps = [step for step in range(5) if f"{name} {user // 2 + step} (1999)" in shown]
    assert steps == [2, 3]
    assert report["draws"][0]["failure_rate"] == 0
    assert report["agents"]["recommender"]["calls"] == 1
    ranks = result["trials"][0]["ranks"]
    assert ranks[BY_MODEL] == ranks[MODEL_OR_KEPT] is not None


def test_a_failed_call_is_a_miss_and_kept_state_is_the_no_model_ranking(films, with_model, server):
    server.always("recommender", "not JSON")
    (draw,) = report_of(*films, *with_model, "--users", 3)["draws"]
    assert (draw["failure_rate"], draw["failures"]) == (1, {"bad_reply": 3})
    assert set(draw["systems"][BY_MODEL]["scores"].values()) == {0}
    assert draw["systems"][MODEL_OR_KEPT] == draw["systems"][NO_MODEL]
    alone = report_of(*films, "--users", 3, "--negatives", "uniform")
    assert systems(alone)[0].items() <= draw["systems"].items()


def test_a_run_resumes_from_its_results_even_after_a_torn_line(films, with_model, server, tmp_path):
    server.always("recommender", last_is_best)
    results = tmp_path / "results"
    command = [*films, *with_model, "--results", results]
    report_of(*command, "--users", 2)
    results.write_bytes(results.read_bytes()[:-20])
    report = report_of(*command, "--users", 3)
    assert server.calls("recommender") == 4
    assert report["agents"]["recommender"]["calls"] == len(saved(results)) == 3
    assert "differs in: ablations" in run(*command, "--without", "links").output


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_user_who_met_an_outage_is_asked_again(films, with_model, server, tmp_path, monkeypatch):
    monkeypatch.setenv("MEMORIST_TRANSPORT_ATTEMPTS", "1")
    command = [*films, *with_model, "--users", 1, "--results", tmp_path / "results"]
    server.always("recommender", Fault(503, "Down."))
    assert report_of(*command)["draws"][0]["failures"] == {"outage": 1}
    server.always("recommender", last_is_best)
    assert report_of(*command)["draws"][0]["failures"] == {}


def test_an_ablation_reaches_the_graphs(films, with_model, server, monkeypatch):
    command = [*films, *with_model, "--users", 1]
    taste = fact("The user likes these films.", likes=True, keywords=["cinema"])
    server.always("extractor", facts(taste))
    seen = []

    def dump(records, services):
        seen.append(set(services.settings.ablations))
        return real(records, services)

    real = candidates.dump_candidates
    monkeypatch.setattr(candidates, "dump_candidates", dump)
    reports = [report_of(*command, *more) for more in ([], ["--without", "atomic_fields"])]
    assert [report["ablations"] for report in reports] == [[], ["atomic_fields"]]
    assert seen == [set(), {"atomic_fields"}]


def test_an_ablation_needs_a_model(films):
    result = run(*films, "--without", "links")
    assert (result.exit_code, "Add --model" in result.output) == (2, True)


def test_too_few_items_for_the_candidates_is_an_error(films):
    assert "fewer --candidates" in run(*films, "--candidates", 30).output


def test_every_ablation_has_a_switch():
    assert set(AblationChoice) == set(get_args(Ablation))

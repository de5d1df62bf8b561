import json

import numpy as np
import pytest
from typer import Typer
from typer.testing import CliRunner

from memorist.domain.policy import RANGES, SIGNALS, Policy
from memorist.domain.tuning import TuningQuestion
from memorist.evaluation.runs.tuning import starting_policy
from memorist.interfaces.cli.evaluate.tuning import tune
from memorist.workflows.tune import numeric_search
from memorist.workflows.tune.holdout import split, wins
from memorist.workflows.tune.numeric_search import Example, Fit, fit, recalls
from memorist.workflows.tune.score import Trials
from tests.support.shelf import Shelf, small_talk

# A fact, and a question about it that shares none of its words.
PARAPHRASES = {
    "I adopted a puppy.": "Which dog?",
    "My sedan needs tyres.": "Which car?",
    "I practise the violin.": "Which musical instrument?",
    "The physician prescribed antibiotics.": "Which doctor or medicine?",
    "We flew to Tokyo.": "Which trip in Japan?",
    "I ordered an espresso.": "Which coffee?",
}


def asked(text, evidence=("s1",), **fields):
    return TuningQuestion(question=text, evidence=list(evidence), **{"user_id": "ana"} | fields)


def examples(count, seed, telling):
    """Evidence stands out on the `telling` signals. The last signal is always zero."""
    random, made = np.random.default_rng(seed), []
    for _ in range(count):
        values = np.c_[random.normal(size=(100, 5)), np.zeros(100)]
        values[0, telling] += 2.5
        made.append(Example(values, np.arange(100) == 0, 1))
    return made


@pytest.fixture(scope="module")
def shelf(tmp_path_factory):
    shelf = Shelf(tmp_path_factory.mktemp("store"))
    small_talk(shelf)
    shelf.questions = []
    for number, (fact, question) in enumerate(PARAPHRASES.items()):
        shelf.user = ("ana", "bo")[number % 2]
        shelf.questions.append(asked(question, shelf.say(fact), user_id=shelf.user))
    small_talk(shelf)
    yield shelf
    shelf.close()


def trials(shelf, questions):
    return Trials(shelf.services, questions)


def test_a_split_ignores_order_and_keeps_repeats_on_one_side():
    questions = [asked(f"Question {n}?") for n in range(30)]
    tuning, held_out = split(questions, 0)
    assert len(tuning) == len(held_out) == 15
    assert split(questions[::-1], 0) == (tuning, held_out) != split(questions, 1)
    repeats = [asked(f"QUESTION  {n}?") for n in range(30)]
    first, second = ({q.question.split()[1] for q in half} for half in split(questions + repeats))
    assert not first & second


def test_only_a_gain_beyond_chance_wins():
    assert wins([1.0] * 20, [0.0, 1.0] * 10).wins
    lucky = wins([1.0, 1.0, 0.0] + [0.5] * 17, [0.0, 0.0, 1.0] + [0.5] * 17)
    assert lucky.gain == pytest.approx(0.05)
    assert not lucky.wins
    assert not wins([0.5] * 20, [0.5] * 20).wins
    assert not wins([1.0] * 3, [0.0] * 3).wins


def test_a_fit_finds_the_signal_that_tells_and_leaves_an_unseen_one():
    present = np.array([1.0, 0, 0, 0, 0, 0.7])
    fitted, unseen = fit(examples(60, 0, [0, 1]), present), examples(200, 1, [0, 1])
    assert recalls(unseen, fitted.weights).mean() > recalls(unseen, present).mean() + 0.05
    assert fitted.weights[1] > 3 * fitted.weights[2:5].max()
    assert fitted.weights[5] == 0.7
    assert fitted.weights.min() >= 0


def test_a_fit_stays_near_weights_that_are_already_right():
    present = np.array([1.0, 1, 0, 0, 0, 0])
    assert fit(examples(40, 0, [0, 1]), present).weights == pytest.approx(present, abs=0.2)


def test_too_few_examples_give_no_fit():
    assert fit(examples(3, 0, [0]), np.ones(6)) is None


def test_weights_out_of_range_keep_their_proportions():
    weights = np.zeros(len(SIGNALS))
    weights[:2] = 20, 5
    changes = numeric_search.refitted(Policy(), Fit(weights, 1, 0, 0)).changes
    assert [changes[name] for name in SIGNALS[:2]] == [10, 2.5]


def test_no_default_shows_through_a_bm25_start():
    start, default = starting_policy("bm25"), Policy()
    for policy in (start, start.changed(numeric_search.opened(start))):
        numbers = [name for name, one in RANGES.items() if not one.choices]
        assert not [n for n in numbers if getattr(policy, n) == getattr(default, n) != 0]


def test_the_search_turns_on_meaning_for_the_paraphrases_of_two_users(shelf):
    tried, start = trials(shelf, shelf.questions), starting_policy("bm25")
    assert [o.missed_ids for o in tried.outcomes(start)] == [q.evidence for q in shelf.questions]
    better = start.changed(tried.propose(start, 1).changes)
    assert better.meaning > 0
    assert [outcome.score for outcome in tried.outcomes(better)] == [1] * len(PARAPHRASES)
    assert tried.propose(better, 2) is None
    assert tried.propose(better, 3, explore=True).changes["meaning"] != better.meaning
    assert not shelf.services.on_trial


def test_a_question_with_only_an_answer_is_scored_by_its_words(shelf):
    questions = [asked("Which dog?", (), answer=answer) for answer in ("a puppy", "a poodle")]
    assert [o.score for o in trials(shelf, questions).outcomes(Policy())] == [1, 0]


def test_a_user_with_no_sources_gives_nothing_to_propose(shelf):
    tried = trials(shelf, [asked(f"Question {n}?", user_id="nobody") for n in range(6)])
    assert tried.propose(Policy(), 1) is None


def test_eval_tune_reports_a_promotion_and_draws_it(tmp_path):
    folder, plot = tmp_path / "archive", tmp_path / "plot.svg"
    folder.mkdir()
    texts = [*PARAPHRASES, *(f"Invoice {n} was paid." for n in range(30))]
    records = [{"id": f"r{n}", "text": text} for n, text in enumerate(texts)]
    questions = [
        {"question": f"{opening} {question}", "evidence": [f"r{n}"]}
        for n, question in enumerate(PARAPHRASES.values())
        for opening in ("", "Tell me.", "Remind me.", "Please say.")
    ]
    for name, rows in (("records", records), ("questions", questions)):
        (folder / f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    app = Typer()
    app.command()(tune)
    command = [str(folder), "--start", "bm25", "--plot", str(plot), "--json"]
    report = json.loads(CliRunner().invoke(app, command).stdout)["report"]
    assert report["promoted"]
    assert (report["held_out"]["before"], report["held_out"]["after"]) == (0, 1)
    drawn = plot.read_text()
    assert "held-out questions" in drawn
    assert CliRunner().invoke(app, command).exit_code != 0
    assert plot.read_text() == drawn

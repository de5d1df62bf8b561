import json

import pytest

from memorist.domain.errors import InvalidInputError
from memorist.domain.settings import Settings
from memorist.evaluation.datasets.archives import description, read_archive
from memorist.evaluation.datasets.atm import read_atm
from memorist.evaluation.runs.baselines import Baselines
from memorist.evaluation.runs.figures import same_figures
from memorist.stores.minilm import MiniLM
from tests.evaluation.test_eval_answers import marks
from tests.evaluation.test_eval_commands import report_of, run
from tests.support.scripted import MODEL

pytestmark = pytest.mark.slow

IMAGES = [
    {
        "image_path": "data/raw_memory/image/20230514_101500.jpg",
        "timestamp": "2023-05-14 10:15:00",
        "location_name": "Ribeira",
        "city": "Porto, Portugal",
        "location": [41.14, -8.61],
        "short_caption": "A yellow tram.",
        "caption": "A yellow tram climbs a narrow street.",
        "ocr_text": "LINHA 22",
        "tags": ["tram"],
        "entities": [{"entity": "STCP", "type": "organization"}],
    },
    {"image_path": "C:\\raw\\20230601_090000.jpg", "timestamp": "", "caption": None, "tags": None},
]
VIDEOS = [
    {
        "video_path": "video/20230702_180000.mp4",
        "timestamp": "2023-07-02 17:00:00+00:00",
        "caption": "A heron fishes in a pond.",
        "duration": 3.5,
    }
]
EMAILS = [
    {
        "id": "email202305160001",
        "timestamp": "2023-05-16 08:00:00",
        "short_summary": "Hotel invoice",
        "detail": "The hotel's final total is €1,240.50.",
    }
]
QUESTIONS = [
    ("What did the hotel cost?", "€1,240.50", ["email202305160001"], "number"),
    ("Which photos show a tram?", "20230514_101500", ["20230514_101500"], "list_recall"),
    ("Which bird fishes in the pond?", "A heron", ["20230702_180000", "gone"], "open_end"),
]


def write(path, value, lines=False):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(map(json.dumps, value)) if lines else json.dumps(value))


@pytest.fixture
def release(tmp_path):
    data = tmp_path / "atm" / "data"
    keys = ("question", "answer", "evidence_ids", "qtype")
    asked = [dict(zip(keys, one, strict=True)) for one in QUESTIONS]
    write(data / "atm-bench" / "atm-bench.json", asked)
    write(data / "atm-bench" / "hard.json", {"qas": [one | {"qtype": None} for one in asked]})
    write(data / "processed_memory" / "image_batch_results.json", IMAGES)
    write(data / "processed_memory" / "video_batch_results.json", VIDEOS)
    write(data / "raw_memory" / "email" / "emails.json", EMAILS)
    return data.parent


@pytest.fixture
def diary(tmp_path):
    records = [
        {"id": day, "kind": "note", "at": f"2024-03-{day:02}T09:00", "text": f"Swam {laps} laps."}
        for day, laps in enumerate(range(40, 68), 1)
    ]
    write(tmp_path / "records.jsonl", records, lines=True)
    asked = [{"question": "How far did I swim on 17 March 2024?", "evidence": [17]}]
    write(tmp_path / "questions.jsonl", [*asked, {"question": "Why?", "evidence": []}], lines=True)
    return tmp_path


def test_atm_files_become_records(release):
    archive = read_atm(release, Settings())
    tram, blank, heron, invoice = archive.records
    assert (tram.id, tram.place, tram.lat) == ("20230514_101500", "Ribeira, Porto, Portugal", 41.14)
    assert description(tram) == (
        "A yellow tram.. A yellow tram climbs a narrow street.. LINHA 22\n"
        "photo on 14 May 2023 at Ribeira, Porto, Portugal about STCP, tram"
    )
    assert (blank.id, blank.at) == ("20230601_090000", None)
    assert (heron.kind, heron.metadata) == ("video", {"duration": 3.5})
    assert (invoice.kind, invoice.title) == ("email", "Hotel invoice")
    assert "1 of 4 evidence ids name no record" in archive.remarks[0]


def test_a_question_file_finds_its_release_and_its_missing_types(release):
    archive = read_atm(release / "data" / "atm-bench" / "hard.json", Settings())
    assert len(archive.records) == 4
    assert [asked.category for asked in archive.questions] == [one[3] for one in QUESTIONS]


def test_atm_is_scored_by_question_type(release, server):
    def respond(request):
        question = request.input.rpartition("Question:")[2]
        said = {"hotel": "1240.5 euros", "tram": "A tram", "heron": "A heron"}
        word = next((word for word in said if word in question), "heron")
        return {"citations": [request.number_of(word)], "answer": said[word]}

    server.always("responder", respond)
    server.always("planner", "no plan")
    server.queue("judge", marks("wrong", "correct", "correct", "partial"))
    report = report_of("atm", release, "--model", MODEL, "--base-url", server.url, "--no-cache")
    rows = {(row["system"], row["category"]): row for row in report["scores"]}
    assert [rows["Memorist", one[3]]["qs"] for one in QUESTIONS] == [1, 1, 1]
    assert rows["Memorist", "all"]["joint"] == pytest.approx(2.5 / 3)
    assert rows["Memorist on descriptions", "open_end"]["qs"] == 0
    assert report["agents"]["judge"]["calls"] == 1
    assert 'Gold answer: "A heron"' in server.requests_of("judge")[0].text


def test_with_no_model_only_lists_are_scored(release):
    result = run("atm", release, "--no-ablation", "--no-dense")
    assert "need --model" in result.output
    answers = result.output.partition("Answers")[2]
    assert "list_recall" in answers
    assert "number" not in answers
    assert "RRF" not in result.output
    assert "descriptions" not in result.output


def test_records_are_compared_in_one_run_and_no_text_is_embedded_twice(diary, monkeypatch):
    from memorist.stores import embedder

    encoder, seen = MiniLM(), []
    counted = lambda texts, *_: seen.extend(texts) or encoder.encode(texts)  # noqa: E731
    monkeypatch.setattr(embedder, "_load", lambda name: (counted, counted))
    report = report_of("records", diary)
    recall = report["recall"][0]["recall"]
    assert list(recall) == ["Memorist", "Memorist on descriptions", "BM25", "dense", "RRF"]
    assert recall["Memorist"]["5"] == 1
    assert report["remarks"] == ["Recall leaves out 1 of 2 questions, which list no evidence."]
    assert len(seen) == len(set(seen)) > 56


@pytest.mark.parametrize(
    ("name", "lines", "cause"),
    [
        ("records", [{"id": 17, "text": "a"}, {"id": 17, "text": "b"}], "have the id '17'"),
        ("records", [{"text": "a"}], "Entry 1 .*id"),
        ("records", [{"id": 17, "text": "a", "at": "soon"}], "Entry 1 .*as a time"),
        ("questions", [{"question": "Why?", "evidence": ["x"]}], "evidence among the records"),
    ],
)
def test_a_faulty_archive_is_refused(diary, name, lines, cause):
    write(diary / f"{name}.jsonl", lines, lines=True)
    with pytest.raises(InvalidInputError, match=cause):
        read_archive(diary, Settings())


def test_bm25_reads_chinese_by_pairs_of_characters():
    baselines = Baselines({"order": "晚餐家庭", "apart": "庭院的家", "no": "跑步"}, None, ["en"])
    assert baselines.rank("家庭", 5) == {"BM25": ["order"]}


@pytest.mark.parametrize(
    ("answer", "gold", "same"),
    [
        ("It cost 1240.5 euros for 2 nights.", "€1,240.50", True),
        ("1240.50", "€1,240.50", True),
        ("$1,240.50", "€1,240.50", False),
        ("€1,240.50 or €900", "€1,240.50", False),
        ("£12.85", "£12.85 (with a 16-25 card)", True),
        ("2023-05-14", "May 14th, 2023", True),
        ("On the 14th of May", "May 14, 2023", True),
        ("14 May 2022", "May 14, 2023", False),
        ("May 2023", "May 14, 2023", False),
        ("14 May 2023", "May 2023", True),
        ("14 May 2023", "2023", True),
        ("20 April to 26 April 2022", "April 20-26, 2022", True),
        ("16:00", "4 p.m.", True),
        ("4 am", "4:00 PM", False),
        ("14 May", "14 May at 4 pm", False),
        ("2-4pm", "14:00 to 16:00", True),
        ("Twenty-one sessions", "21", True),
        ("13", "3", False),
        ("-3", "3", False),
        ("5 km", "5km", True),
        ("The code is ab12cd.", "AB12CD", True),
        ("AB12CE", "AB12CD", False),
        ("", "", False),
    ],
)
def test_figures_match_after_normalising(answer, gold, same):
    assert same_figures(answer, gold) is same

"""`fairsteer classify`, and the report's hours by class."""

import csv
import io

import openpyxl
import pytest

from fairsteer.model.times import DAY, HOUR, iso
from support import cli
from support.classes import ran, workload, write_trace
from support.stage import START


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def evaluated(trace, *more):
    out = trace.with_name("predictions.csv")
    scores = cli.data("classify", "evaluate", trace, "--predictions-out", out, *more)
    return scores, list(csv.DictReader(io.StringIO(out.read_text())))


def waiting(number, name, submit=START + 4 * DAY):
    return ran(number, submit, 0, "PENDING", "u1")._replace(start=None, end=None), name


def test_the_scores_are_those_of_the_predictions_for_the_later_jobs(ml, tmp_path):
    scores, rows = evaluated(write_trace(tmp_path / "t.csv", workload(600)))
    assert [*rows[0]] == ["job_id", "label", "predicted", "confidence"]
    assert [row["job_id"] for row in rows] == [*map(str, range(480, 600))]
    f1 = [
        2
        * sum(r["label"] == r["predicted"] == name for r in rows)
        / sum((r["label"] == name) + (r["predicted"] == name) for r in rows)
        for name in {row["label"] for row in rows}
    ]
    assert scores["macro_f1"] == pytest.approx(sum(f1) / 4) == scores["methods"]["fusion"]["macro_f1"]
    assert [*scores["methods"]] == ["network", "xgboost", "fusion", "rules", "last_job"]
    assert scores["macro_f1"] > scores["methods"]["last_job"]["macro_f1"] + 0.3


def test_without_extras_the_rules_answer_and_it_says_so(no_extras, tmp_path):
    trace = write_trace(tmp_path / "t.csv", workload(300))
    scores, rows = evaluated(trace)
    assert (scores["in_use"], len(rows)) == ("rules", 60) and "torch is not installed" in scores["note"]
    assert "Rules (in use)" in cli.text("classify", "evaluate", trace)
    assert cli.data("classify", "train", trace)["train_jobs"] == 300
    assert len(cli.data("classify", "predict", trace, "--model", "classes.model")["jobs"]) == 60


@pytest.mark.parametrize(("count", "gap", "tested"), [(1, 0, 1), (2, DAY, 1), (30, 0, 30), (400, DAY, 80)])
def test_few_jobs_one_class_and_no_state(tmp_path, count, gap, tested):
    rows = "".join(f"{n},a,{iso(START + n * gap)},{HOUR},2\n" for n in range(count))
    (trace := tmp_path / "t.csv").write_text("job_id,account,submit,runtime,gpus\n" + rows)
    scores, rows = evaluated(trace)
    assert (scores["macro_f1"], scores["in_use"], len(rows)) == (1, "rules", tested)
    assert "no job has a state" in scores["warnings"][0]
    assert cli.data("classify", "predict", trace)["jobs"][0]["predicted"] == "ai"


def test_jobs_that_never_ran_are_not_scored(tmp_path):
    trace = write_trace(tmp_path / "t.csv", workload(10) + [waiting(n, "x") for n in range(10, 20)])
    assert [row["job_id"] for row in evaluated(trace)[1]] == ["8", "9"]
    assert [row["job_id"] for row in evaluated(trace, "--split", iso(START + 1800))[1]] == [*"6789"]


def test_waiting_jobs_get_a_class_and_reasons_from_a_saved_model(model, tmp_path):
    (saved := tmp_path / "m").write_bytes(model.bundle().packed())
    trace = write_trace(tmp_path / "t.csv", [*workload(900), waiting(900, "broken_1"), waiting("=1", "peek")])
    found = {job["job_id"]: job for job in cli.data("classify", "predict", trace, "--model", saved)["jobs"]}
    assert {key: (job["predicted"], job["label"]) for key, job in found.items()} == {
        "900": ("abnormal", None),
        "=1": ("light", None),
    }
    assert "of this name" in cli.text("classify", "predict", trace, "--model", saved, "--job", "900")
    assert "\n'=1,,light," in cli.text("classify", "predict", trace, "--model", saved, "--format", "csv")
    assert "flatters" in cli.run("classify", "predict", trace, "--model", saved, "--job", "5").err


def test_bad_input_is_refused_with_its_cause(tmp_path):
    trace, rules = write_trace(tmp_path / "t.csv", workload(20)), tmp_path / "labels.yaml"
    rules.write_text("short: 1h\nfailed_states: [FAILD]\n")
    queue, empty = write_trace(tmp_path / "q.csv", [waiting(1, "x")]), write_trace(tmp_path / "e.csv", [])
    for words, said in [
        (["evaluate", trace, "--labels", rules], "labels.yaml, line 2, failed_states"),
        (["evaluate", trace, "--predictions-out", trace], "--predictions-out"),
        (["evaluate", trace, "--split", "2030-01-01"], "--split leaves no job"),
        (["evaluate", queue], "the class of no job is known"),
        (["train", queue], "the class of no job is known"),
        (["predict", empty], "there is no job"),
        (["predict", trace, "--job", "77"], "--job 77"),
        (["predict", trace, "--from", "2030-01-01"], "--from leaves no job"),
        (["predict", trace, "--model", rules], "is no fairsteer model"),
        (["predict", trace, "--model", rules, "--labels", rules], "leave out --labels"),
    ]:
        assert said in cli.refusal("classify", *words)
    rules.write_text("short: 4h\n")
    assert {row["label"] for row in evaluated(trace, "--labels", rules)[1]} <= {"light", "abnormal"}


def test_a_report_shows_hours_by_class(tmp_path):
    fates = [(2 * HOUR, "COMPLETED", 4), (HOUR, "FAILED", 2), (360, "FAILED", 5), (360, "COMPLETED", 1)]
    jobs = [
        ran(n, START + n * 3 * DAY, seconds, state, gpus=g) for n, (seconds, state, g) in enumerate(fates)
    ]
    jobs += [ran(8, START, HOUR, account="mat"), ran(9, START, HOUR, "FAILED", account="stray")]
    trace, policy = write_trace(tmp_path / "t.csv", [(job, "x") for job in jobs]), tmp_path / "policy.yaml"
    policy.write_text(
        "period: week\ndomains:\n  ai: {share: 1, accounts: [ai]}\n  mat: {share: 1, accounts: [mat]}\n"
    )
    report = ("report", trace, "--policy", policy, "--no-replay")
    hours = {"ai": 10, "compute": 0, "light": 0.1, "abnormal": 0.5, "unknown": 0, "failed": 2.5}
    assert cli.data(*report)["details"][0]["classes"] == hours
    for format in ("text", "html"):
        assert "used 2.5 GPU-hours, or 21.6%" in cli.text(*report, "--format", format)
    assert "no GPU-hours lost" in cli.text(*report, "--domain", "mat", "--format", "html")
    cli.text(*report, "--output", "r.xlsx")
    assert ("ai", *hours.values()) in openpyxl.load_workbook("r.xlsx")["Job classes"].values
    (config := tmp_path / "c.yaml").write_text(
        "clusters: {c: {}}\nadvisers: {classify: {labels: {failed_within: 1h}}}\n"
    )
    assert cli.data(*report, "--config", config)["details"][0]["classes"]["abnormal"] == 2.5

"""`fairsteer forecast ... --run-times`."""

import pytest

from support import cli
from support.ledger import at, job, trace


@pytest.fixture
def jobs(tmp_path):
    """a's jobs take 6 minutes and b's 10 hours. At hour 300, one of b's has run for 6."""
    rows = [job("a", hour, 0.1) for hour in range(0, 300, 6)] + [
        job("b", hour, 10) for hour in range(6, 300, 12)
    ]
    return trace(tmp_path, *rows, job("a", 305, 0.1, submit=299))


def run(verb, *more):
    return cli.data("forecast", verb, "--run-times", *more)


def test_show_predicts_for_the_jobs_alive_at_a_moment(jobs):
    found = run("show", jobs, "--as-of", at(300))
    running, waiting = found["jobs"]
    assert (found["in_use"], running["elapsed"], waiting["running"]) == ("per-user", 6 * 3600, False)
    assert 6 * 3600 < running["p10"] < 10 * 3600 < running["p90"] < 24 * 3600
    assert waiting["p50"] == pytest.approx(360, rel=0.3)
    assert "No job ran or waited" in cli.text("forecast", "show", "--run-times", jobs)
    table = cli.text("forecast", "show", "--run-times", jobs, "--as-of", at(300), "--format", "csv")
    assert table.splitlines()[1].endswith(f"{running['p50']},{running['p90']}")


def test_a_model_is_saved_in_a_file_or_the_store_and_a_damaged_one_leaves_the_fallback(jobs, tmp_path):
    model, store = tmp_path / "model", f"sqlite:///{tmp_path}/store.db"
    assert run("train", jobs, "--output", model)["saved"] == str(model)
    assert run("show", jobs, "--model", model)["note"] == ""
    model.write_bytes(model.read_bytes()[:-1])
    assert f"{model} is damaged" in run("show", jobs, "--model", model)["note"]

    cli.text("import", jobs, "--store", store)
    assert run("show", "--store", store)["note"] == "no model has been trained"
    assert "store.db" in run("train", "--store", store)["saved"]
    assert run("show", "--store", store)["note"] == ""


def test_evaluate_scores_against_the_last_two_jobs(jobs):
    waiting = run("evaluate", jobs)["waiting"]
    assert waiting["methods"][waiting["baseline"]]["error"] == pytest.approx(0, abs=1e-9)
    assert 0 < waiting["methods"]["in service"]["error"] < 0.3
    assert "last two jobs" in cli.text("forecast", "evaluate", "--run-times", jobs)


def test_what_cannot_be_done_is_refused(jobs, tmp_path):
    for words, said in [
        (["evaluate", trace(tmp_path, job("a", 0, 1), name="one.csv")], "only 1 job ran"),
        (["show", trace(tmp_path, name="empty.csv")], "there are no jobs to forecast from"),
        (["show", jobs, "--horizon", "3"], "--horizon is for forecasts of demand"),
        (["show", jobs, "--as-of", "2020-01-01"], "no job that counts"),
        (["show", jobs, "--model", tmp_path / "none"], "cannot be read"),
        (["train", jobs, "--model", jobs], "leave out --model"),
    ]:
        assert said in cli.refusal("forecast", *words, "--run-times")

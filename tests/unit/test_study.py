import csv
import io
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairsteer.model.intervals import margin
from fairsteer.study import fluid
from fairsteer.study.demand import HISTORY, generate, inflated
from fairsteer.study.formats import study_csv, study_text
from fairsteer.study.paper import DOMAINS, ESTIMATE, INFLATIONS, PUBLISHED, TARGET, WINDOWS
from fairsteer.study.results import run_study
from support import cli

START = np.tile(ESTIMATE, (WINDOWS, 1))


@pytest.fixture(scope="module")
def study():
    return run_study([1, 2], 1.5, lambda done: None)


@pytest.fixture(scope="module")
def ours(study):
    return {figure.key: figure.mean for figure in study.figures}


def test_the_papers_shares_give_the_papers_errors():
    found = fluid.static(generate(1).demand(1.0), START).measures()
    assert (found["mae"], found["rmse"]) == pytest.approx((0.0803, 0.0959), abs=1e-4)


def test_the_generator_is_calibrated_on_no_result_under_control(study):
    assert {figure.key for figure in study.figures if figure.paper is not None} == set(PUBLISHED)
    calibrated = [figure for figure in study.figures if figure.calibrated]
    assert {figure.strategy for figure in calibrated} == {"static", "proportional"}
    for figure in calibrated:
        assert figure.mean == pytest.approx(figure.paper, abs=0.08 if figure.measure == "a" else 0.012)


def test_steady_demand_gives_the_error_worked_out_by_hand():
    demand = generate(1).demand(1.5, noise=0)
    found = fluid.controlled(demand, START, fluid.caps(demand)).measures()
    short = (0.34 - 1.5 * 0.1642) + (0.18 - 1.5 * 0.119)
    assert (found["mae"], found["utilisation"], found["hit_rate"]) == pytest.approx((2 * short / 6, 1, 0))


@settings(max_examples=20)
@given(st.integers(0, 1000), st.floats(0.1, 10), st.floats(0, 0.5))
def test_control_serves_only_demand_idles_nothing_and_cannot_beat_the_uncapped_run(seed, load, noise):
    demand = generate(seed).demand(load, noise)
    run = fluid.controlled(demand, START, fluid.caps(demand))
    least = fluid.controlled(demand, START, None).measures()["mae"]
    for other in (run, fluid.proportional(demand)):
        assert (other.allocated <= other.demand + 1e-9).all()
        assert other.allocated.sum(axis=1) == pytest.approx(np.minimum(other.demand.sum(axis=1), 1))
        assert other.measures()["mae"] >= least - 1e-9


def test_a_static_share_that_is_not_asked_for_is_idle():
    demand = generate(1).demand(0.5, noise=0)
    assert fluid.static(demand, START).measures()["utilisation"] == pytest.approx(0.5)


def test_a_window_is_decided_without_its_own_data():
    world = generate(1)
    demand = world.demand(1.5)
    changed = (fluid.caps(inflated(demand, 1, INFLATIONS["spike"])) != fluid.caps(demand)).any(axis=1)
    first = np.flatnonzero((inflated(demand, 1, INFLATIONS["spike"]) != demand).any(axis=1))[0] - HISTORY
    assert np.flatnonzero(changed)[0] == first + 1
    world.stats.runtime[-1, -1] *= 1000
    assert fluid.estimates(world.stats)[-1].shares == pytest.approx(ESTIMATE, abs=0.03)


def test_control_helps_more_the_more_is_asked_for(ours):
    errors = [ours["load", load, "combined", "mae"] for load in ("1", "1.5", "2", "2.5")]
    assert errors == sorted(errors, reverse=True)
    assert errors[0] == pytest.approx(ours["strategies", "", "proportional", "mae"], abs=0.003)
    assert errors[-1] < 0.001


def test_the_start_makes_no_difference_as_the_text_says(ours):
    dynamic, combined = (ours["strategies", "", name, "mae"] for name in ("dynamic", "combined"))
    assert dynamic == pytest.approx(combined)
    assert ours["gamma", "0.3", "combined", "mae"] == pytest.approx(combined)


def test_each_parameter_reaches_the_method(ours):
    assert ours["gamma", "0.3", "static", "mae"] != pytest.approx(ours["gamma", "0.8", "static", "mae"])
    assert ours["kappa", "1", "combined", "hit_rate"] > ours["kappa", "2", "combined", "hit_rate"]
    assert ours["rho", "0.1", "combined", "hit_rate"] != ours["rho", "0.5", "combined", "hit_rate"]


def test_the_caps_hold_back_a_spike_better_than_a_plateau(ours):
    spike, plateau = (
        ours[case, "materials", "combined", "gain"] / ours[case, "materials", "uncapped", "gain"]
        for case in ("spike", "plateau")
    )
    assert spike < 0.5 < plateau <= 1
    assert ours["spike", "engineering", "combined", "gain"] == pytest.approx(0, abs=1e-9)
    extra = 1.5 * 0.108 / (1 + 0.5 * 0.108) - 0.108
    assert ours["spike", "engineering", "proportional", "gain"] == pytest.approx(extra, abs=0.003)


def test_v_is_the_squared_error_of_each_window():
    run = fluid.proportional(generate(1).demand(1.5))
    assert run.potential.shape == (WINDOWS,)
    assert run.potential.mean() == pytest.approx(len(TARGET) * run.measures()["rmse"] ** 2)


def test_intervals_follow_students_t():
    assert margin([1.0, 2.0, 3.0]) == pytest.approx(4.3027 / 3**0.5, rel=1e-4)
    assert margin([1.0]) is None


def test_the_text_credits_the_paper_and_marks_what_is_calibrated(study, ours):
    text = study_text(study)
    rows = {line.split("  ")[0]: line.split() for line in reversed(text.splitlines())}
    assert "Shim" in text
    assert {"8.03*", "9.59*"} <= set(rows["Static (estimator)"])
    assert {f"{100 * ours['strategies', '', 'combined', 'mae']:.2f}", "1.30", "1.66"} <= set(rows["Combined"])
    chart = "".join(line.partition("|")[2] for line in text.splitlines())
    assert (chart.count("p"), chart.count("c")) == (WINDOWS, WINDOWS)
    assert max(map(len, text.splitlines())) <= 100
    alone = replace(study, seeds=[1], figures=[replace(figure, margin=None) for figure in study.figures])
    assert "+/-" in text
    assert "+/-" not in study_text(alone)


def test_the_csv_has_every_figure(study, ours):
    rows = list(csv.reader(io.StringIO(study_csv(study))))
    assert rows[0] == ["section", "case", "strategy", "measure", "mean", "margin", "paper", "calibrated"]
    assert {tuple(row[:4]): float(row[4]) for row in rows[1:]} == ours


def test_the_command_follows_its_seed_and_load(tmp_path, study):
    data = cli.data("study", "--seed", 2, "--seeds", 1, "--load", 3)
    assert (data["seeds"], data["load"]) == ([2], 3)
    asked = [figure["mean"] for figure in data["figures"] if figure["measure"] == "demand"]
    assert asked == pytest.approx(generate(2).demand(3)[HISTORY:].mean(axis=0))
    assert len(asked) == len(DOMAINS)
    assert cli.text("study", "--seeds", 2, "--output", tmp_path / "study.csv") == ""
    assert (tmp_path / "study.csv").read_text() == study_csv(study) + "\n"


@pytest.mark.parametrize(
    "given", ["--load 0", "--load nan", "--load 150", "--load 1,5", "--seeds 0", "--seeds 101", "--seed -1"]
)
def test_bad_options_are_refused(given):
    flag, value = given.split()
    message = cli.refusal("study", flag, value)
    assert flag in message
    assert value in message

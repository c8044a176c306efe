"""The search, with scores that the tests make up."""

import random
import re
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from fairsteer.errors import InputError
from fairsteer.settings.config import Config, load_config
from fairsteer.whatif.candidates import CANDIDATES, candidates, changed, describe, present_values, yaml_lines
from fairsteer.whatif.trial import default_config
from fairsteer.whatif.tune import FEWEST_SHIFTS, Mark, Search, plan_search, tune

A, A2, B, C = {"a": 1}, {"a": 2}, {"b": 1}, {"c": 1}


def scorer(earlier, later=None, seed=0, noise=0.0002, asked=None):
    """Each effect is (gap, utilisation) in points, or a reason, by a contender's description."""
    rng = random.Random(seed)

    def mark(case):
        effects = earlier if case.stretch == "earlier" or later is None else later
        effect = effects.get(case.baseline or describe(dict(sorted(case.changes.items()))), (0, 0))
        if isinstance(effect, str):
            return effect
        shared = 0.01 * (1 + case.repeat)  # Shifts differ by far more than contenders do.
        return Mark(shared + effect[0] / 100 + rng.gauss(0, noise), 0.1, 0.95 + effect[1] / 100)

    def score(cases):
        if asked is not None:
            asked.extend(cases)
        return [mark(case) for case in cases]

    return score


SEARCH = Search([A, A2, B, C], 8)


def test_a_real_gain_is_found_and_the_later_jobs_are_used_only_to_score_it():
    asked = []
    found = tune(SEARCH, scorer({"a: 2": (-0.3, 0)}, {"a: 2": (-0.2, 0), "b: 1": (-0.9, 0)}, asked=asked))
    assert (found.changes, found.verdict) == (A2, "held")
    assert found.later.gain(found.recommended).mean == pytest.approx(0.002, abs=0.0003)
    assert [case.stretch for case in asked] == ["earlier"] * 6 * 8 + ["later"] * 4 * 8
    later = {case.baseline or describe(case.changes) for case in asked if case.stretch == "later"}
    assert later == {"", "a: 2", "fairtree", "fairtree-reset"}
    assert found.replays == len(asked)


def test_noise_alone_seldom_changes_the_settings():
    search = Search([{str(key): 1} for key in range(10)], 4)
    changes = [tune(search, scorer({}, seed=seed, noise=0.003)).changes for seed in range(200)]
    assert sum(map(bool, changes)) <= 15


def test_a_steady_but_trifling_gain_is_not_worth_a_change():
    assert tune(SEARCH, scorer({"a: 1": (-0.01, 0)}, noise=0)).verdict == "keep"


@pytest.mark.parametrize(("idle", "changes"), [(-0.9, A), (-1.1, A2)])
def test_no_gain_is_bought_with_over_a_point_of_utilisation(idle, changes):
    assert tune(SEARCH, scorer({"a: 1": (-0.8, idle), "a: 2": (-0.2, 0)})).changes == changes


def test_present_settings_that_idle_gpus_give_way_to_the_best_that_do_not():
    found = tune(
        SEARCH, scorer({"": (0, -3), "a: 1": (0.5, 0), "a: 2": (0.2, 0), "b: 1": (-1, -3), "c: 1": "no"})
    )
    assert (found.changes, found.verdict) == (A2, "held")


@pytest.mark.parametrize(("together", "changes"), [(-0.6, A2 | B), (0.1, A2)])
def test_the_best_of_each_setting_are_mixed_only_if_the_mix_is_better(together, changes):
    asked = []
    effects = {"a: 1": (-0.2, 0), "a: 2": (-0.4, 0), "b: 1": (-0.3, 0), "a: 2, b: 1": (together, 0)}
    assert tune(SEARCH, scorer(effects, asked=asked)).changes == changes
    assert len(asked) == SEARCH.replays


@pytest.mark.parametrize(
    ("later", "verdict"),
    [((0.2, 0), "failed"), ((-0.5, -2), "failed"), ("no", "failed"), ((-0.01, 0), "unclear")],
)
def test_a_recommendation_that_does_not_hold_is_called_so(later, verdict):
    found = tune(SEARCH, scorer({"a: 1": (-0.5, 0)}, {"a: 1": later}, noise=0))
    assert (found.changes, found.verdict) == (A, verdict)


@given(st.integers(1, 300), st.none() | st.integers(4, 12))
def test_the_budget_bounds_the_replays(budget, shifts):
    every = candidates(default_config())
    if budget < 7 * (shifts or FEWEST_SHIFTS):
        with pytest.raises(InputError, match=f"--budget {budget} is too small"):
            plan_search(every, shifts, budget)
        return
    search, asked = plan_search(every, shifts, budget), []
    tune(search, scorer({describe(one): (-0.5, 0) for one in every}, asked=asked))
    assert len(asked) <= search.replays <= budget
    assert search.shifts == shifts if shifts else search.shifts == FEWEST_SHIFTS or search.candidates == every


SITE = """
cycle: 10m
controller: {hysteresis: 8%, cap_k: 1.5, window: 2h}
clusters:
  "Heron: 2":
    levers: {job_site_factor: {top: 500}, gpu_caps: {}, loans: {qos: spot, grace: 10m}}
"""


@pytest.mark.parametrize("site", [SITE, "clusters: {heron: {levers: account_priority}}"])
def test_the_printed_lines_give_the_configuration_that_was_replayed(tmp_path, site):
    def loaded(lines=""):
        data = yaml.safe_load(site)
        for key, value in (yaml.safe_load(lines) or {}).items():
            data[key] = data.get(key, {}) | value if key == "controller" else value
        (tmp_path / "fairsteer.yaml").write_text(yaml.safe_dump(data))
        return load_config(tmp_path / "fairsteer.yaml")

    present = loaded()
    every = candidates(present)
    for changes in [*every, {key: value for one in every for key, value in one.items()}]:
        written = loaded(yaml_lines(present, changes, *present.clusters)).model_dump()
        assert written == changed(present, changes).model_dump() != present.model_dump()


def test_candidates_leave_loans_and_a_hard_ceilings_caps_alone():
    present = Config.model_validate(yaml.safe_load(SITE))
    for hard_ceiling in (False, True):
        levers = [changed(present, one).cluster.levers for one in candidates(present, hard_ceiling)]
        assert all(one.loans == present.cluster.levers.loans for one in levers)
        assert all(one.job_site_factor.top == 500 for one in levers if one.job_site_factor)
        assert all(one.gpu_caps for one in levers) == hard_ceiling


def test_the_table_holds_each_default_and_the_manual_repeats_it():
    manual = (Path(__file__).parents[3] / "docs" / "tune.md").read_text()
    rows = dict(re.findall(r"^\| `([a-z_.]+)` \| (.*) \|$", manual, re.M))
    for key, values in CANDIDATES.items():
        assert present_values(default_config())[key] in values
        assert rows[key] == ", ".join(describe({key: value}).partition(": ")[2] for value in values)

"""The simulated year in short: three weeks of two cycles a day."""

import copy
import importlib
from argparse import Namespace
from contextlib import closing
from pathlib import Path


def test_the_store_grows_only_with_what_is_kept_and_the_verdict_can_fail(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    year = importlib.import_module("year")
    options = Namespace(periods=3, period="week", cycle="12h", keep="1d", nodes=2)
    with closing(year.Year(tmp_path, options)) as simulated:
        periods = [simulated.run(span) for span in simulated.spans]

    def failures(periods):
        """So few cycles say nothing of time, memory or the filling of pages."""
        return [said for passed, said in year.checks(periods, 6) if not passed and said.startswith("rows")]

    assert [period.rows["reports"] for period in periods] == [0, 1, 2]
    # A week in Seoul touches eight days in UTC.
    assert periods[-1].rows["cycle_domains"] == 6 * (8 + 8 + 14)
    assert failures(periods) == []
    leaking = copy.deepcopy(periods)
    leaking[-1].rows["plan_changes"] = 3 * periods[1].rows["plan_changes"]
    leaking[-1].memory, leaking[-1].steps = 2 * periods[1].memory, 2 * periods[1].steps
    failed = {said.partition(":")[0] for passed, said in year.checks(leaking, 6) if not passed}
    assert failed >= {"rows of plan_changes", "memory, MiB", "SQL steps of a cycle"}

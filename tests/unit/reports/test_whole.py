"""What the report says beyond each period's shares, against figures worked out by hand."""

import json
import random
import shlex

import numpy as np
import pytest

from fairsteer.control.flow import Flow, Grid, quantile
from fairsteer.model.times import HOUR, Span
from fairsteer.reports.wording import show_range
from support import cli
from support.ledger import TWO, at, job, trace, write

WEEK = 168


def report(folder, *jobs, policy=TWO, options=()):
    return cli.data("report", trace(folder, *jobs), "--policy", write(folder, policy), *options)


def each(rows, key):
    return [row[key] for row in rows]


def test_each_gap_is_split_in_hours_and_put_into_words(tmp_path):
    """b asks for 40 of the 200 hours, and gets 20 of them."""
    jobs = job("a", 0, 90, gpus=2), job("b", 0, 20), job("b", WEEK, 20, submit=10)
    found = report(tmp_path, *jobs, options=["--to", at(WEEK), "--capacity", "4"])
    _, b = found["summary"]["domains"]
    parts = ("target_hours", "demand_gap_hours", "scheduling_gap_hours", "delivered_hours")
    assert [b[part] for part in parts] == [100, -60, -20, 20]
    assert found["verdict"] == [
        "No domain is within one point of its target. On average a domain is 40.0 points from its target, "
        "and 10.0 from what it could have had.",
        "In all, 200 GPU-hours were delivered, and the GPUs were 29.8% busy.",
        "b did not ask for 60.0 GPU-hours of its share (30.0 points). No scheduler can change that: it is "
        "for the committee.",
        "b asked for but did not get 20.0 GPU-hours of its share (10.0 points). That is the scheduler's "
        "doing.",
    ]
    assert found["outlook"] is None


def test_periods_weigh_as_much_as_their_hours(tmp_path):
    policy = TWO + "changes:\n  - {from: 2026-01-12, domains: {a: {share: 3}}}\n"
    jobs = job("a", 0, 10), job("b", 0, 10), job("a", WEEK, 30), job("b", WEEK, 50)
    summary = report(tmp_path, *jobs, policy=policy)["summary"]
    assert each(summary["domains"], "target_hours") == [10 + 60, 10 + 20]
    assert each(summary["domains"], "target_share") == [0.7, 0.3]
    assert summary["mae"] == pytest.approx(0.3)


def test_gaps_that_cancel_between_periods_are_not_passed_off_as_none(tmp_path):
    jobs = job("a", 0, 30), job("b", 0, 10), job("a", WEEK, 10), job("b", WEEK, 30)
    first, second = report(tmp_path, *jobs)["verdict"][:2]
    assert "0.0 points from its target" in first and "within single periods a domain is 25.0 points" in second


def test_the_domains_that_are_shortest_are_named_and_the_rest_summed(tmp_path):
    policy = "period: week\ndomains:\n" + "".join(f"  {n}: {{share: 1, accounts: [{n}]}}\n" for n in "abcde")
    jobs = [job(name, 0, hours) for name, hours in zip("abcde", (60, 19, 15, 5, 1), strict=True)]
    assert report(tmp_path, *jobs, policy=policy)["verdict"][2].startswith(
        "Domains did not ask for 40.0 GPU-hours of their shares: e 19.0 (19.0 points), d 15.0 (15.0 points) "
        "and 2 others 6.0."
    )


def test_loans_shares_and_v_over_time(tmp_path):
    """a has the cluster for 8 hours, then b for 4, then both share it for 4."""
    jobs = job("a", 0, 8, gpus=2), job("b", 8, 4, gpus=2, submit=2), job("a", 12, 4), job("b", 12, 4)
    found = report(tmp_path, *jobs, job("a", WEEK, 1), options=["--to", at(WEEK)])
    steps, (a, b) = found["course"]["steps"], found["details"]
    assert (found["course"]["window"], len(steps)) == (4 * HOUR, 42)
    assert [(d["lent_hours"], d["borrowed_hours"]) for d in (a, b)] == [(4, 8), (8, 4)]
    assert a["step_hours"][:5] == [8, 8, 0, 4, 0]
    assert a["step_shares"][:5] == pytest.approx([1, 1, 2 / 3, 0.625, 0.625], abs=1e-6)
    assert each(steps, "v")[:4] == pytest.approx([0.5, 0.5, 2 / 36, 2 / 64])
    assert (each(steps, "in_use")[:5], each(steps, "waiting")[:3]) == ([2, 2, 2, 2, 0], [1, 2, 0])
    assert found["capacity"] == {"amount": 2, "source": "peak"}
    assert found["summary"]["utilisation"] is None


def test_waits_leave_out_jobs_that_count_for_nothing(tmp_path):
    waited = [job("a", 10, 1, submit=10 - minutes / 60) for minutes in (0, 1, 2, 10, 300)]
    gone = job("a", None, 1, submit=0, end=5, state="CANCELLED"), job("a", None, 1, submit=0, end=0.5)
    a, b = report(tmp_path, *waited, *gone, job("a", 99, 1, gpus=0, submit=0))["details"]
    expected = {"jobs": 5, "median": 120, "p95": 18_000, "mean": 313 * 60 / 5, "withdrawn": 1}
    assert a["waits"] == pytest.approx(expected, rel=0.01)
    assert b["waits"] == {"jobs": 0, "median": None, "p95": None, "mean": None, "withdrawn": 0}


def test_a_surge_hits_the_cap_and_steady_demand_does_not(tmp_path):
    jobs = job("a", 0, WEEK, gpus=4), job("b", 0, WEEK), job("b", 80, 4, gpus=4)
    details = report(tmp_path, *jobs, options=["--capacity", "10"])["details"]
    assert (each(details, "cap_hits"), each(details, "windows")) == ([0, 1], [42, 42])


@pytest.mark.parametrize(
    ("now", "waiting", "prospects", "best"),
    [
        (42, 0, ["ahead", "needs_demand"], (42 + 4 * 126) / 672),
        (42, 3, ["ahead", "within_reach"], (42 + 4 * 126) / 672),
        (126, 3, ["overshot", "out_of_reach"], (126 + 4 * 42) / 672),
    ],
)
def test_where_an_open_period_is_heading(tmp_path, now, waiting, prospects, best):
    """On 4 GPUs a holds 3 and b holds 1."""
    jobs = [job("a", 0, WEEK, gpus=3), job("b", 0, WEEK)] + [job("b", None, WEEK, submit=0)] * waiting
    found = report(tmp_path, *jobs, options=["--as-of", at(now)])
    a, b = found["outlook"]["domains"]
    assert [a["prospect"], b["prospect"]] == prospects
    assert (b["heading_share"], b["needed_hours"]) == (0.25, 336 - now)
    assert (b["best_share"], b["reachable"]) == (pytest.approx(best), best >= 0.5)
    assert ("b can no longer reach its target" in found["verdict"][-1]) == (best < 0.5)


def test_a_period_in_its_last_moments_has_no_outlook(tmp_path):
    found = report(tmp_path, job("a", 0, WEEK - 0.1), job("b", 0, 1))
    assert (found["periods"][0]["complete"], found["outlook"]) == (False, None)


def test_a_hard_ceiling_bounds_what_can_still_be_reached(tmp_path):
    policy = TWO.replace("[b]}", "[b], ceiling: 50%, hard_ceiling: true}")
    jobs = job("a", 0, WEEK, gpus=3), job("b", 0, WEEK)
    found = report(tmp_path, *jobs, policy=policy, options=["--as-of", at(42)])
    assert found["outlook"]["domains"][1]["best_share"] == pytest.approx((42 + 2 * 126) / 672)


def test_a_range_is_compared_with_the_periods_before_it(tmp_path):
    jobs = [job("a", week * WEEK, week + 1) for week in range(6)]
    found = report(tmp_path, *jobs, options=["--from", at(5 * WEEK)])
    assert (each(found["earlier"], "delivered_hours"), found["summary"]["delivered_hours"]) == ([3, 4, 5], 6)


def test_an_earlier_period_in_which_the_data_begins_late_is_marked_as_partial(tmp_path):
    found = report(tmp_path, job("a", 84, 200), options=["--from", at(WEEK), "--capacity", 2])
    (earlier,) = found["earlier"]
    assert (earlier["complete"], earlier["measured_from"], earlier["utilisation"]) == (False, at(84), 0.5)


def test_accounts_and_users_add_up_to_their_domain(tmp_path):
    policy = TWO.replace("[a]", "[a*]")
    jobs = [job(f"a{number % 2}", 0, number + 1, user=f"u{number}") for number in range(23)]
    a, _ = report(tmp_path, *jobs, policy=policy)["details"]
    assert [(use["name"], use["hours"]) for use in a["accounts"]] == [("a0", 144), ("a1", 132)]
    assert (len(a["users"]), a["users"][0]["name"], a["other_users"], a["other_users_hours"]) == (
        20,
        "u22",
        3,
        6,
    )


@pytest.mark.parametrize("format", ["text", "json", "csv", "html"])
def test_hidden_users_are_nowhere_not_even_as_accounts_or_in_warnings(tmp_path, format):
    jobs = [
        job("a", 0, 5, user="Mallory"),
        job("mallory", 0, 2, user="Mallory"),
        job("ada", 0, 3, user="ada"),
    ]
    jobs.append(job("a", 0, 1, user="trent") | {"gpus": "trent"})
    given = [trace(tmp_path, *jobs), "--policy", write(tmp_path, TWO.replace("[a]", "[a, ada]"))]
    shown, hidden = (cli.run("report", *given, "--format", format, *more) for more in ([], ["--hide-users"]))
    assert "trent" in shown.err and (format == "csv" or "mallory" in shown.out)
    assert hidden.code == 0 and "1 row could not be read" in hidden.err
    for name in ("mallory", "ada<", '"ada', "trent"):
        assert name not in (hidden.out + hidden.err).lower()


def test_a_domains_report_names_nothing_of_the_others(tmp_path):
    policy = (
        "period: week\ndomains:\n  mine: {share: 1, accounts: [a]}\n  rivals: {share: 1, accounts: [zeta]}\n"
        "  sleepers: {share: 1, accounts: [typo]}\n"
    )
    jobs = job("a", 0, 5), job("zeta", 0, 15), job("omega", 0, 1)
    found = report(tmp_path, *jobs, policy=policy, options=["--domain", "Mine"])
    assert each(found["periods"][0]["domains"], "delivered_share") == [0.25]
    assert found["verdict"][0].startswith("mine got 5.0 GPU-hours: 25.0% of all")
    assert not [name for name in ("rivals", "zeta", "omega", "sleepers") if name in json.dumps(found)]
    said = cli.refusal(
        "report", tmp_path / "trace.csv", "--policy", tmp_path / "policy.yaml", "--domain", "x"
    )
    assert "--domain 'x' is no domain of the policy; write one of mine, rivals" in said


@pytest.mark.parametrize("from_store", [False, True])
def test_the_command_that_a_report_names_makes_it_again(tmp_path, from_store):
    policy = write(tmp_path, f"timezone: Asia/Tokyo\n{TWO}", "it's a policy.yaml")
    given = [trace(tmp_path, job("a", 0, 5), job("b", 200, 9), job("b", None, 9, submit=3))]
    if from_store:
        cli.text("import", *given, "--store", tmp_path / "s.db")
    given = ["--store", tmp_path / "s.db"] if from_store else [*given, "--patience", "1d2h3m"]
    first = cli.data("report", *given, "--policy", policy, "--capacity", 8, "--hide-users", "--domain", "b")
    assert cli.data(*shlex.split(first["origin"]["command"])[1:]) == first
    assert first["origin"]["policies"] == [first["periods"][0]["policy"]]


@pytest.mark.parametrize("seed", range(20))
def test_a_flow_spreads_each_stretch_over_the_windows_that_it_touches(seed):
    draw = random.Random(seed)
    grid = Grid(Span(100, 100 + draw.randrange(1, 90)), draw.randrange(1, 30))
    stretches = [
        (draw.randrange(3), draw.random(), since, since + draw.choice([0, 0.5, draw.randrange(99), np.inf]))
        for since in (draw.randrange(50, 220) for _ in range(12))
    ]
    flow, edges, truth = Flow.empty(grid, 3), grid.edges, np.zeros((3, grid.windows))
    domain, *rest = zip(*stretches, strict=True)
    flow.add_running(np.array(domain), *(np.array(column, dtype=float) for column in rest))
    for whose, rate, since, until in stretches:
        truth[whose] += rate * np.maximum(np.minimum(edges[1:], until) - np.maximum(edges[:-1], since), 0)
    assert flow.hours * HOUR == pytest.approx(truth)
    assert ((flow.hours == 0) == (truth == 0)).all()


@pytest.mark.parametrize("seed", range(5))
def test_quantiles_of_waits_are_within_a_hundredth(seed):
    waits = np.random.default_rng(seed).lognormal(3 * seed, 1.2, 999).round()
    flow = Flow.empty(Grid(Span(0, 1), 1), 1)
    flow.add_waits(np.zeros(len(waits), np.intp), waits)
    for part in (0.5, 0.95):
        assert quantile(flow.waits[0], part) == pytest.approx(
            np.quantile(waits, part, method="inverted_cdf"), rel=0.01
        )


@pytest.mark.parametrize(
    ("start", "end", "shown"),
    [
        ("2026-01-01", "2026-04-01", "1 January to 31 March 2026"),
        ("2026-03-02T00:00+01:00", "2026-03-30T00:00+02:00", "2 to 29 March 2026"),
        ("2025-12-29", "2026-01-05", "29 December 2025 to 4 January 2026"),
        ("2026-01-05", "2026-01-06", "5 January 2026"),
        ("2026-01-05T08:00", "2026-01-05T08:10", "5 January 2026, 08:00 to 08:10"),
        ("2026-01-05", "2026-01-07T13:30", "5 January 2026 to 7 January 2026, 13:30"),
    ],
)
def test_ranges_as_people_write_them(start, end, shown):
    assert show_range(start, end) == shown

"""Suggestions and the proposed policy, on centres whose demand is known exactly."""

import shutil
import subprocess
from dataclasses import replace
from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairsteer.model.times import DAY, HOUR, Span, iso
from fairsteer.policy.load import load_policy
from fairsteer.policy.targets import compute_targets
from fairsteer.publish.making import Request, make_report
from fairsteer.publish.proposal_diff import diff_of, rendered, with_change
from fairsteer.publish.proposal_rule import HEADROOM, Edit, share_of
from fairsteer.reports.evidence import epoch
from fairsteer.reports.model import Steering
from fairsteer.reports.suggestions import suggest
from fairsteer.service.sources import Sources
from fairsteer.testbed.packages import Unavailable
from support import cli
from support.samples import START
from support.services import skip_if_unavailable

WEEK = 7 * DAY
HEAD = "# Decided in December.\nperiod: week\n"
POLICY = f"""{HEAD}domains:
  a: {{share: 50, accounts: [a]}}   # the big one
  b: {{share: 30, accounts: [b]}}
  c: {{share: 20, accounts: [c]}}
"""
SKEWED = {"a": (20, 0), "b": (48, 30), "c": (32, 30)}
"""For each account, the GPUs that run all week, and those that wait all week."""


def centre(folder, weeks, policy=POLICY, last_days=7):
    rows = ["job_id,user,account,submit,start,end,state,runtime,timelimit,gpus"]
    for number, week in enumerate(weeks):
        seconds = DAY * (last_days if number == len(weeks) - 1 else 7)
        at, end = iso(START + number * WEEK), iso(START + number * WEEK + seconds)
        for account, (running, waiting) in week.items():
            for gpus, start, state in ((running, at, "COMPLETED"), (waiting, "", "CANCELLED")):
                row = f"{len(rows)},{account},{account},{at},{start},{end},{state},{seconds},{WEEK},{gpus}"
                rows += [row] * bool(gpus)
    (folder / "jobs.csv").write_text("\n".join(rows) + "\n")
    (folder / "policy.yaml").write_bytes(policy.encode())
    return Sources([folder / "jobs.csv"], policy_file=folder / "policy.yaml")


def report_of(folder, weeks, policy=POLICY, last_days=7, **request):
    return make_report(centre(folder, weeks, policy, last_days), Request(**{"replay": False} | request))


def kinds(report):
    return [(suggestion.kind, suggestion.domain) for suggestion in report.suggestions]


def patched(path, diff):
    with skip_if_unavailable():
        if not shutil.which("patch"):
            raise Unavailable("patch is not installed")
    subprocess.run(["patch", "-s", "-F0", str(path)], input=diff.encode(), check=True, timeout=20)
    return load_policy(path)


def targets_at(decision, moment):
    return compute_targets(decision.policy_at(moment), Span(moment, moment + 1))


def adopted(folder, report):
    """The targets before and after the date, which must be those that the report tells."""
    decision, starts = patched(folder / "policy.yaml", report.proposal.diff), epoch(report.proposal.starts)
    old, new = targets_at(decision, starts - 1), targets_at(decision, starts)
    for domain in report.proposal.estimate.domains:
        told = (domain.target_share, domain.proposed_target_share)
        assert (old[domain.name].share, new[domain.name].share) == pytest.approx(told)
    return old, new


def test_an_unused_share_is_told_with_its_figures_and_half_of_it_moves(tmp_path):
    report = report_of(tmp_path, [SKEWED] * 3)
    assert kinds(report) == [("unused_share", "a"), ("outgrown_target", "b"), ("outgrown_target", "c")]
    unused = report.suggestions[0]
    assert unused.figures == {
        "periods": 3,
        "target_share": 0.5,
        "demand_share": 0.2,
        "peak_demand_share": 0.2,
    }
    assert unused.hours == pytest.approx(30 * 3 * WEEK / HOUR)
    assert report.proposal.starts.startswith("2026-01-26T00:00")
    assert [target.share for target in adopted(tmp_path, report)[1].values()] == pytest.approx(
        [0.35, 0.39, 0.26]
    )
    assert (tmp_path / "policy.yaml").read_text().startswith(POLICY)
    cli.text("policy", "check", tmp_path / "policy.yaml")
    effect = report.proposal.effect
    assert (effect.mae, effect.proposed_mae) == pytest.approx((0.2, 0.1))
    assert "No domain gets noticeably more" in effect.description


def test_the_estimate_names_who_loses_hours(tmp_path):
    quiet = {"a": (20, 0), "b": (30, 0), "c": (50, 30)}
    effect = report_of(tmp_path, [SKEWED, quiet, quiet]).proposal.effect
    gains = [d.proposed_delivered_hours - d.delivered_hours for d in effect.domains]
    moved = (80 * 35 / 65 - 32) * WEEK / HOUR / 3
    assert gains == pytest.approx([0, -moved, moved], abs=1e-6)
    assert "more go to c (620); fewer go to b (620)" in effect.description


def test_nothing_is_proposed_again_until_the_change_has_been_tried(tmp_path):
    adopted(tmp_path, report_of(tmp_path, [SKEWED] * 3))
    policy = (tmp_path / "policy.yaml").read_text()
    assert report_of(tmp_path, [SKEWED] * 3, policy).proposal is None
    later = report_of(tmp_path, [SKEWED] * 4, policy)
    assert later.proposal is None
    assert "target of 35.0%" in later.suggestions[0].finding
    assert "targets have changed" in later.suggestions[0].finding
    assert report_of(tmp_path, [SKEWED] * 5, policy).proposal


@settings(max_examples=12, derandomize=True, deadline=None)
@given(st.lists(st.integers(20, 200), min_size=2, max_size=60), st.randoms(use_true_random=False))
def test_a_healthy_centre_gets_no_advice(tmp_path_factory, shares, random):
    domains = "".join(f"  d{i}: {{share: {share}, accounts: [d{i}]}}\n" for i, share in enumerate(shares))
    weeks = [
        {f"d{i}": (round(share * random.uniform(0.92, 1.08)), 0) for i, share in enumerate(shares)}
        for _ in range(4)
    ]
    report = report_of(tmp_path_factory.mktemp("healthy"), weeks, f"{HEAD}domains:\n{domains}")
    assert (report.suggestions, report.proposal) == ([], None)


def test_a_few_days_and_a_thin_first_period_prove_nothing(tmp_path):
    fine, thin = {"a": (50, 0), "b": (30, 0), "c": (20, 0)}, {"b": (3, 0)}
    assert kinds(report_of(tmp_path, [fine, SKEWED], last_days=3)) == []
    assert kinds(report_of(tmp_path, [thin, SKEWED])) == [("unreachable_target", "a")]


def test_demand_that_has_come_back_in_the_open_period_ends_the_advice(tmp_path):
    report = report_of(tmp_path, [*[SKEWED] * 3, {"a": (60, 0), "b": (20, 0), "c": (20, 0)}], last_days=3)
    assert "a" not in dict(map(reversed, kinds(report)))
    assert report.proposal is None


def test_an_open_period_that_is_being_lost_is_told(tmp_path):
    policy = POLICY.replace("week", "{length: 28d, start: 2026-01-05}")
    (lost,) = report_of(tmp_path, [SKEWED] * 3, policy, capacity=400).suggestions
    assert (lost.kind, lost.domain) == ("unreachable_target", "a")
    assert lost.figures["expected_hours"] == pytest.approx(20 * WEEK / HOUR)


def test_a_floor_above_demand_is_told_and_kept(tmp_path):
    report = report_of(tmp_path, [SKEWED] * 3, POLICY.replace("share: 50", "share: 50, floor: 45%"))
    assert kinds(report)[0] == ("floor_above_demand", "a")
    assert adopted(tmp_path, report)[1]["a"].share == pytest.approx(0.45)


def test_a_hard_ceiling_is_told_only_while_gpus_idle(tmp_path):
    policy = POLICY.replace("share: 20", "share: 20, ceiling: 20%, hard_ceiling: true")
    weeks = [{"a": (45, 0), "b": (27, 0), "c": (24, 10)}] * 2
    (held,) = report_of(tmp_path, weeks, policy, capacity=120).suggestions
    assert (held.kind, held.hours) == ("hard_ceiling", pytest.approx(10 * 2 * WEEK / HOUR))
    assert "hard_ceiling" not in dict(kinds(report_of(tmp_path, weeks, policy, capacity=100)))


def test_a_lasting_scheduling_gap_gets_the_remedy_that_fits(tmp_path):
    report = report_of(tmp_path, [{"a": (42, 15), "b": (35, 0), "c": (23, 0)}] * 3)
    assert kinds(report) == [("scheduling_gap", "a")]
    assert report.suggestions[0].hours == pytest.approx(8 * 3 * WEEK / HOUR)
    for enforcing, changes, remedy in (
        (0, {}, "shadow"),
        (9, {}, "holds it back"),
        (9, {"fairshare": 5}, "loans"),
    ):
        steering = Steering(None, None, 9, enforcing, {}, changes, 0, [], 0)
        assert remedy in suggest(replace(report, steering=steering))[0].advice


def test_no_account_is_named_where_users_are_hidden(tmp_path):
    policy = POLICY.replace("[c]}\n", "[c, alice]}")
    report = report_of(tmp_path, [SKEWED | {"mallory": (9, 0)}] * 3, policy, hide_users=True)
    assert ("unassigned_use", None) in kinds(report)
    assert not any(name in f"{report.suggestions}{report.proposal}" for name in ("mallory", "alice"))


def test_many_domains_get_a_few_suggestions_with_most_hours_first(tmp_path):
    domains = "".join(f"  d{i}: {{share: 1, accounts: [d{i}]}}\n" for i in range(60))
    week = {f"d{i}": (i + 1 if i < 20 else 100, 0) for i in range(60)}
    report = report_of(tmp_path, [week] * 3, f"{HEAD}domains:\n{domains}")
    assert kinds(report) == [("unused_share", name) for name in ("d0", "d1", None)]
    assert report.suggestions[-1].figures == {"domains": 18}
    assert report.proposal is None


LAYOUTS = {
    "crlf": "\ufeff" + POLICY.replace("\n", "\r\n"),
    "no last newline": POLICY.rstrip(),
    "end marker": f"---\n{POLICY}# The end.\n...\n",
    "json": '{"period": "week", "domains": {"a": {"share": 5, "accounts": ["a"]},\n'
    '"b": {"share": 3, "accounts": ["b"]}, "c": {"share": 2, "accounts": ["c"]}}}',
    "aliases": f"{HEAD}domains:\n  a: &x {{share: 1, accounts: [a]}}\n  b: {{<<: *x, accounts: [b]}}\n"
    "  c:\n    accounts: [c]\n    <<: *x\n",
    "empty changes": f"changes:\n{POLICY}",
    "inline changes": f"changes: [{{from: 2025-01-06, name: x}}]\n{POLICY}",
    "later changes": f"{POLICY}changes:\n- from: 2025-01-06\n  name: x\n"
    "# Next year.\n- from: 2027-01-04\n  name: y\n",
    "only later changes": f"{POLICY}changes:\n    - {{from: 2027-01-04, name: y}}\n",
    "awards": POLICY.replace("share: ", "hours: 1"),
    "awards beside shares": "capacity: 100\n" + POLICY.replace("share: 50", "hours: 8400"),
    "blend": POLICY.replace("share: 50", "investment: 9, priority: 5, usage: 5")
    .replace("share: 30", "investment: 5, priority: 3, usage: 3")
    .replace("share: 20", "investment: 4, priority: 2, usage: 2"),
    "nested": f"{HEAD}domains:\n  x:\n    share: 4\n    domains:\n      a: {{share: 5, accounts: [a]}}\n"
    "      b: {share: 3, accounts: [b]}\n  'null': {share: 1, accounts: [c]}\n",
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_diff_applies_to_the_users_own_file(tmp_path, layout):
    report = report_of(tmp_path, [{"a": (10, 0), "b": (53, 30), "c": (37, 30)}] * 3, LAYOUTS[layout])
    assert report.proposal.file == str(tmp_path / "policy.yaml")
    old, new = ([*targets.values()] for targets in adopted(tmp_path, report))
    assert 0.11 <= new[0].share < old[0].share - 0.02
    assert new[1].share > old[1].share


def test_priorities_from_a_table_are_left_to_be_changed_by_hand(tmp_path):
    (tmp_path / "money.csv").write_text("domain,amount,priority\na,5,5\nb,3,3\nc,2,2\n")
    domains = "".join(f"  {name}: {{accounts: [{name}]}}\n" for name in "abc")
    policy = f"{HEAD}blend: {{usage: 0}}\ninvestment_table: money.csv\ndomains:\n{domains}"
    report = report_of(tmp_path, [SKEWED] * 3, policy)
    assert report.proposal is None
    assert "a from 50.0% to 35.0%" in report.suggestions[-1].finding
    assert "investment table" in report.suggestions[-1].advice


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.randoms(use_true_random=True))
def test_a_proposal_keeps_every_bound_and_its_headroom(tmp_path_factory, random):
    folder, count = tmp_path_factory.mktemp("bounds"), random.randint(3, 8)
    floors = [random.choice([0, 0, 5, 12]) for _ in range(count)]
    ceilings = [100, 100, *(random.choice([100, 15, 30]) for _ in range(count - 2))]
    shares = [60, 5, *(round(random.uniform(1, 20), 1) for _ in range(count - 2))]
    domains = "".join(
        f"  d{i}: {{share: {share}, floor: {floor}%, ceiling: {ceiling}%, accounts: [d{i}]}}\n"
        for i, (share, floor, ceiling) in enumerate(zip(shares, floors, ceilings, strict=True))
    )
    week = {f"d{i}": (random.randint(1, 30), random.choice([0, 20])) for i in range(count)}
    week |= {"d0": (2, 0), "d1": (40, 40)}
    report = report_of(folder, [week] * 3, f"{HEAD}domains:\n{domains}")
    old, new = adopted(folder, report)
    assert new["d0"].share < old["d0"].share
    for (name, target), floor, ceiling in zip(new.items(), floors, ceilings, strict=True):
        asked = sum(week[name]) / sum(running for running, _ in week.values())
        assert floor / 100 - 1e-9 <= target.share <= ceiling / 100 + 1e-9
        assert target.share >= min(share_of(name, old), HEADROOM * asked) - 0.0025


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.text(min_size=1, max_size=12).filter(lambda n: n.isprintable() and n == n.strip() and "/" not in n))
def test_any_name_can_be_written_into_a_change(name):
    assert with_change("domains: {}\n", "2026-01-05", [Edit(name, "share", 1, 2)])


def test_a_stored_policy_is_written_out_so_that_it_reads_back(tmp_path):
    (path := tmp_path / "policy.yaml").write_text(LAYOUTS["blend"] + "carry_over: {fraction: 100%}\n")
    policy = load_policy(path).policy_at(0)
    path.write_text(text := rendered(policy))
    changed = with_change(text, "2026-02-02", [Edit("a", "priority", 5, 4)])
    first, second = (policy for _, policy in patched(path, diff_of(text, changed, "policy.yaml")).versions)
    assert first == policy
    assert second.domains["a"].priority == 4


def test_a_replay_shows_hours_moving_the_way_that_the_estimate_does(tmp_path):
    """One GPU for 2 hours each: b and c always have a queue, but c alone gains from the proposal."""
    rows = ["job_id,user,account,submit,runtime,timelimit,gpus"]
    for hour in range(0, 72, 2):
        for account, jobs in (("a", 2), ("b", 2 if hour >= 48 else 12), ("c", 12)):
            rows += [
                f"{len(rows) + n},u,{account},{iso(START + hour * HOUR)},7200,7200,1" for n in range(jobs)
            ]
    (trace := tmp_path / "trace.csv").write_text("\n".join(rows) + "\n")
    (policy := tmp_path / "policy.yaml").write_text(POLICY.replace("week", "{length: 1d, start: 2026-01-05}"))
    size, runs = ("--nodes", 2, "--gpus-per-node", 8, "--patience", "2h"), tmp_path / "runs.csv"
    cli.text("simulate", "--trace", trace, "--policy", policy, *size, "--runs-out", runs)
    request = Request(end=datetime.fromisoformat("2026-01-08"), capacity=16)
    proposal = make_report(Sources([runs], policy_file=policy), request).proposal
    assert (proposal.effect.method, proposal.estimate.method) == ("replay", "estimate")
    for played, guessed in zip(proposal.effect.domains, proposal.estimate.domains, strict=True):
        assert played.delivered_share == pytest.approx(guessed.delivered_share, abs=0.03)
    for effect in (proposal.effect, proposal.estimate):
        a, b, c = (d.proposed_delivered_share - d.delivered_share for d in effect.domains)
        assert a == pytest.approx(0, abs=0.005)
        assert b < -0.01 < 0.01 < c


def test_a_replay_that_cannot_be_done_is_explained_and_warned_of_if_asked_for(tmp_path):
    policy = POLICY + "gpu_weights: {default: 2}\n"
    for asked in (None, True):
        report = report_of(tmp_path, [SKEWED] * 3, policy, replay=asked)
        assert report.proposal.effect.method == "estimate"
        assert "weighs GPUs" in report.proposal.effect.description
        assert any("cannot be replayed" in warning for warning in report.warnings) == bool(asked)


def test_a_costly_replay_is_not_begun_unasked(tmp_path):
    policy = POLICY.replace("week", "{length: 56d, start: 2026-01-05}")
    assert "--replay" in report_of(tmp_path, [SKEWED] * 16, policy, replay=None).proposal.effect.description

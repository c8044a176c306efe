"""`usage`, `report` and `import` as they are called."""

import csv
import io
import json
import sys

import pytest

from fairsteer.store.database import Database
from fairsteer.store.store import Store
from support import cli
from support.ledger import TWO, at, column, decide, epoch, hours_by_name, job, trace, write

SACCT = "JobID|Cluster|Account|Submit|Start|End|State|AllocTRES\n"


@pytest.fixture(autouse=True)
def nowhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FAIRSTEER_CONFIG", raising=False)


@pytest.fixture
def weeks(tmp_path):
    """In the first week a has 30 hours and b 10; in the second a has 2 and b 4."""
    return trace(tmp_path, job("a", 138, 32), job("b", 1, 10), job("b", 200, 4), job("x", 2, 5))


@pytest.fixture
def report(tmp_path):
    return lambda *args, policy=TWO: cli.data("report", *args, "--policy", write(tmp_path, policy))


def test_the_fixed_keys(weeks, report):
    assert cli.data("usage", weeks)["rows"][0] == {"name": "a", "jobs": 1, "hours": 32.0}
    first, second = report(weeks)["periods"]
    period = {"start": at(0), "end": at(168), "complete": True, "mae": 0.25, "attainable_mae": 0}
    assert first.items() >= (period | {"unassigned_hours": 5, "unassigned_accounts": ["x"]}).items()
    domain = {"name": "a", "delivered_hours": 30, "target_share": 0.5, "attainable_share": 0.75}
    assert first["domains"][0].items() >= (domain | {"delivered_share": 0.75}).items()
    assert (second["complete"], column(second, "delivered_hours")) == (False, [2, 4])


def test_text_and_csv_carry_the_same_figures(weeks, tmp_path):
    command = ("report", weeks, "--policy", write(tmp_path, TWO))
    text = " ".join(cli.text(*command).split())
    assert "a 30.0 50.0% 75.0% 75.0% +25.0 0.0" in text
    assert "5.0 GPU-hours went to accounts in no domain: x." in text
    rows = csv.DictReader(io.StringIO(cli.text(*command, "--format", "csv")))
    assert [(row["domain"], float(row["delivered_hours"])) for row in rows] == [
        *[("a", 30), ("b", 10), ("unassigned", 5)],
        *[("a", 2), ("b", 4)],
    ]


@pytest.mark.parametrize(
    ("flags", "hours", "complete"),
    [
        ("--to 2026-01-12", [40], [True]),
        ("--from 2026-01-12", [6], [False]),
        ("--from 2026-01-11 --to 2026-01-12T01:00", [24, 1], [False, False]),
        ("--as-of 2026-01-11", [16], [False]),
        ("--as-of 2026-01-12", [40], [True]),
        ("--as-of 2027-01-01", [40, 6], [True, True]),
        ("--as-of 2025-01-01", [], []),
        ("--from 2025-12-29 --to 2026-01-12", [0, 40], [True, True]),
        ("--from 2026-02-02 --to 2026-02-09", [0], [False]),
        ("--from 2026-02-02", [], []),
        ("--to 2025-01-01", [], []),
        ("--from 2026-01-12 --as-of 2026-01-11", [], []),
    ],
)
def test_ranges(weeks, report, tmp_path, flags, hours, complete):
    periods = report(weeks, *flags.split())["periods"]
    assert [(p["delivered_hours"], p["complete"]) for p in periods] == list(zip(hours, complete, strict=True))
    assert [p["mae"] is None for p in periods] == [not h for h in hours]
    usage = ("usage", weeks, *flags.split(), "--by", "domain", "--policy", tmp_path / "policy.yaml")
    by_domain = cli.data(*usage)
    assert hours_by_name(by_domain)["a"] + hours_by_name(by_domain)["b"] == sum(hours)
    assert bool(by_domain["jobs"]) == any(hours)
    assert "Total" in cli.text(*usage)
    assert report("--store", imported(tmp_path, weeks), *flags.split())["periods"] == periods


def imported(folder, *files):
    url = f"sqlite:///{folder}/store.db"
    cli.text("import", *files, "--store", url)
    return url


def test_a_range_may_be_much_wider_than_the_data(weeks):
    assert cli.data("usage", weeks, "--from", "1970-01-01", "--to", "2100-01-01")["hours"] == 51


def test_a_bare_date_is_midnight_in_the_policys_zone_else_in_the_given_one(weeks, tmp_path):
    flags = ("usage", weeks, "--to", "2026-01-12", "--timezone", "Asia/Tokyo")
    assert hours_by_name(cli.data(*flags))["a"] == 30 - 9
    policy = write(tmp_path, TWO + "timezone: Europe/Berlin")
    assert hours_by_name(cli.data(*flags, "--policy", policy))["a"] == 30 - 1


def test_the_zone_of_stamps_is_said(tmp_path):
    text = "job_id,account,submit,runtime,gpus\n1,a,2026-01-05T00:00,7200,1"
    flags = ("usage", write(tmp_path, text, "t.csv"), "--to", "2026-01-05T00:00Z")
    assert "read as UTC" in cli.text(*flags)
    result = cli.data(*flags, "--timezone", "Europe/Berlin")
    assert (result["timezone"], result["hours"]) == ("Europe/Berlin", 1)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--from 2026-01-05 --to 2026-01-05", "is not before --to"),
        ("--from 05/01/2026", "write a date as 2026-01-05"),
        ("--timezone Mars", "write the name of a time zone"),
        ("--resource memory", "gpu"),
        ("--by domain", "add --policy"),
        ("absent.csv", "absent.csv: no such file"),
        ("--output absent/x.txt", "cannot be written"),
        ("--output " + "x" * 300, "cannot be written"),
        ("--output trace.csv", "is also an input"),
    ],
)
def test_bad_usage(weeks, flags, message):
    assert message in cli.refusal("usage", weeks, *flags.split())


def test_output_replaces_a_file_and_keeps_it_private(weeks, tmp_path):
    target = write(tmp_path, "old", "out.json")
    target.chmod(0o600)
    assert cli.text("usage", weeks, "--format", "json", "--output", target) == ""
    assert (json.loads(target.read_text())["jobs"], target.stat().st_mode & 0o777) == (4, 0o600)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out.json", "trace.csv"]


def test_files_without_jobs(tmp_path, report):
    header = trace(tmp_path)
    for source in ([header], ["--store", imported(tmp_path, header)]):
        assert cli.data("usage", *source).items() >= {"jobs": 0, "rows": [], "as_of": None}.items()
        assert report(*source)["periods"] == []
        text = cli.text("report", *source, "--policy", "policy.yaml")
        assert "no jobs" in text and "1970" not in text
        assert cli.data("usage", *source, "--by", "domain", "--policy", "policy.yaml")["hours"] == 0
    assert "empty" in cli.refusal("usage", write(tmp_path, "", "none.csv"))


def test_several_files_and_standard_input_count_each_job_once(weeks, tmp_path, monkeypatch):
    other = trace(tmp_path, job("b", 3, 1, job_id=9), name="other.csv")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(other.read_bytes())))
    result = cli.data("usage", weeks, "-", weeks, "--by", "user")
    assert (result["jobs"], hours_by_name(result)) == (5, {"u_a": 32, "u_b": 15, "u_x": 5})


def test_a_strict_import_with_a_bad_row_stores_nothing(weeks, tmp_path):
    url = imported(tmp_path, weeks)
    bad = trace(tmp_path, job("a", 3, 1, job_id=8), job("a", 3, 1, gpus="many"), name="bad.csv")
    assert "bad.csv, line 3" in cli.refusal("import", bad, "--store", url, "--strict")
    assert cli.data("usage", "--store", url)["hours"] == 51


def test_clusters(tmp_path):
    rows = (
        f"1|{name}|a|{at(0)}|{at(0)}|{at(2)}|COMPLETED|gres/gpu=1\n" for name in ("Heron", "heron", "egret")
    )
    dump = write(tmp_path, SACCT + "".join(rows), "dump")
    for source in ([dump], ["--store", imported(tmp_path, dump)]):
        assert cli.data("usage", *source)["hours"] == 4
        one = cli.data("usage", *source, "--cluster", "HERON")
        assert one["hours"] == 2 and "egret" in one["warnings"][0]


def test_a_running_job_without_an_elapsed_time_counts_up_to_the_end_of_the_data(tmp_path):
    rows = (
        f"1|h|a|{at(0)}|{at(0)}|Unknown|RUNNING|gres/gpu=1\n2|h|b|{at(0)}|{at(4)}|{at(5)}|FAILED|gres/gpu=1"
    )
    assert hours_by_name(cli.data("usage", write(tmp_path, SACCT + rows, "dump"))) == {"a": 5, "b": 1}


def test_odd_names_stay_text(tmp_path):
    names = ["=cmd()", "@sum", "材料", 'a,"b"', "[red]x"]
    path = trace(tmp_path, *(job("a", 0, 9 - n, user=name) for n, name in enumerate(names)))
    assert list(hours_by_name(cli.data("usage", path, "--by", "user"))) == names
    rows = list(csv.reader(io.StringIO(cli.text("usage", path, "--by", "user", "--format", "csv"))))
    assert [row[0] for row in rows[1:]] == ["'=cmd()", "'@sum", *names[2:]]
    lines = cli.text("usage", path, "--by", "user").splitlines()
    assert lines[5].startswith("[red]x") and len(lines[3]) == len(lines[1]) - 2


@pytest.mark.parametrize("format", ["text", "csv", "json"])
def test_control_characters_never_reach_the_terminal(tmp_path, format):
    path = trace(tmp_path, job("x\u202e", 0, 1), job("a", 0, 1))
    escape = trace(tmp_path, job("x\x1b[2j", 0, 1), name="escape.csv")
    assert r"'x\x1b[2j' is not a name" in cli.refusal("usage", escape, "--format", format)
    policy = write(tmp_path, TWO + 'name: "\\e[2J"')
    for command in ("usage", "report"):
        result = cli.run(command, path, "--policy", policy, "--format", format)
        assert result.code == 0 and (result.out + result.err).replace("\n", "").isprintable()


def test_scope_leaves_jobs_out_and_says_when_it_leaves_all(tmp_path, report):
    path = trace(tmp_path, job("a", 0, 1, partition="gpu"), job("b", 0, 2, partition="condo"))
    (period,) = report(path, policy=TWO + "scope: {exclude_partitions: condo}")["periods"]
    assert (column(period, "delivered_hours"), period["unassigned_hours"]) == ([1, 0], 0)
    assert "no record is in the policy's scope" in report(path, policy=TWO + "scope: {qos: x}")["warnings"][0]


def test_past_usage_is_fixed_at_the_periods_start(weeks, report):
    blend = TWO.replace("share", "priority")
    result = report(weeks, policy=blend)
    assert [column(p, "target_share") for p in result["periods"]] == [[0.5, 0.5], [0.625, 0.375]]
    assert result["warnings"][-1:] == [
        "no usage is known before 2026-01-05, so that period's blend leaves it out"
    ]
    recent = report(weeks, "--from", "2026-01-13", policy=blend + "blend: {lookback: 2d}")
    assert column(recent["periods"][0], "target_share") == [0.75, 0.25]


@pytest.mark.parametrize(("waited", "targets"), [(0, [0.5, 0.5, 0.5]), (50, [0.5, 0.625, 0.5])])
def test_only_hours_that_were_asked_for_are_carried(tmp_path, report, waited, targets):
    lost = job("a", None, waited, submit=0, end=100)
    path = trace(tmp_path, job("a", 0, 10), job("b", 0, 30), lost, job("b", 200, 1), job("b", 400, 1))
    policy = TWO + "carry_over: {fraction: 50%, limit: 20%}"
    assert [p["domains"][0]["target_share"] for p in report(path, policy=policy)["periods"]] == targets
    later = report(path, "--from", "2026-01-12", policy=policy)["periods"]
    assert [p["domains"][0]["target_share"] for p in later] == targets[1:]


def test_patience_ends_waits_without_making_the_data_longer(tmp_path, report):
    path = trace(tmp_path, job("a", None, 5, submit=1), job("b", 1, 170), job("a", None, 0, submit=170))
    forever, patient = report(path), report(path, "--patience", "6d")
    assert [p["domains"][0]["demand_hours"] for p in forever["periods"]] == [5, 5]
    assert "--patience" in forever["warnings"][0]
    assert [p["domains"][0]["demand_hours"] for p in patient["periods"]] == [5, 0]
    assert (patient["as_of"], patient["warnings"]) == (at(171), [])


def test_patience_spares_a_job_that_a_later_dump_shows_running(tmp_path, report):
    rows = f"1|h|a|{at(0)}|Unknown|Unknown|PENDING|\n1|h|a|{at(0)}|{at(1)}|Unknown|RUNNING|gres/gpu=1"
    result = report(write(tmp_path, SACCT + rows, "dump"), "--patience", "3d", "--as-of", at(4))
    assert result["periods"][0]["delivered_hours"] == 3


def test_usage_and_report_agree_when_an_account_changes_domain(weeks, report):
    change = "changes: [{from: 2026-01-12, domains: {a: {accounts: [x]}, b: {accounts: [a, b]}}}]"
    assert [column(p, "delivered_hours") for p in report(weeks, policy=TWO + change)["periods"]] == [
        [30, 10],
        [0, 6],
    ]
    usage = cli.data("usage", weeks, "--by", "domain", "--policy", "policy.yaml")
    assert (usage["jobs"], hours_by_name(usage)) == (4, {"a": 30, "b": 16, "unassigned": 5})


def test_a_store_judges_each_period_by_the_policy_of_its_time(weeks, tmp_path, report):
    url = imported(tmp_path, weeks)
    store = Store(Database.open(url), "")
    store.jobs.save_tree({"x": "b", "b": "root"})
    store.policies.put_in_force(decide(tmp_path, TWO), epoch(at(50)))
    store.policies.put_in_force(decide(tmp_path, TWO.replace("1", "3", 1)), epoch(at(190)))
    periods = cli.data("report", "--store", url)["periods"]
    assert [column(p, "target_share") for p in periods] == [[0.5, 0.5], [0.75, 0.25]]
    assert column(periods[0], "delivered_hours") == [30, 15]
    assert [column(p, "target_share") for p in report("--store", url)["periods"]] == [[0.5, 0.5]] * 2

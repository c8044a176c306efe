"""What `import` says of the data, and that every format reaches the store whole."""

import subprocess
import sys

import pytest

from support import cli
from support.formats import pbs_line
from support.ledger import TWO, hours_by_name, job, trace, write

HEADER = "Cluster|JobID|Account|Submit|Start|End|Elapsed|State|AllocTRES|Timelimit\n"


def row(number, day, account="a", tres="gres/gpu=2"):
    start, end = f"2026-{day}T08:00:00", f"2026-{day}T09:00:00"
    return f"heron|{number}|{account}|{start}|{start}|{end}|01:00:00|COMPLETED|{tres}|02:00:00\n"


@pytest.fixture
def url(tmp_path):
    return f"sqlite:///{tmp_path}/s.db"


def test_an_import_shows_what_it_read_and_what_is_wrong(tmp_path, url):
    runaway = "heron|4|b|2026-03-01T00:00:00|2026-03-01T00:00:00|Unknown|9-00:00:00|RUNNING|cpu=1|01:00:00\n"
    rows = [row(1, "03-01"), row("1.batch", "03-01"), row(2, "03-02", "guest"), row(3, "03-32"), runaway]
    dump = write(tmp_path, "".join([HEADER, *rows, row(5, "03-09")]), "jobs.sacct")
    command = ("import", dump, "--store", url, "--policy", write(tmp_path, TWO))

    found = cli.data(*command)
    assert (found["rows"], found["skipped"], found["new"]) == (4, {"job step": 1}, 4)
    assert [(r["line"], r["text"]) for r in found["rejected"]] == [(5, rows[3].strip())]
    assert found["clusters"] == [
        {
            "name": "heron",
            "first": "2026-03-01T00:00:00+00:00",
            "last": "2026-03-10T00:00:00+00:00",
            "runaways": ["4"],
            "gaps": [{"start": "2026-03-03T00:00:00+00:00", "end": "2026-03-09T00:00:00+00:00"}],
            "rows_that_ran": 4,
            "rows_with_gpus": 3,
            "unassigned_accounts": ["guest"],
        }
    ]
    again = cli.run(*command)
    for said in ("0 new or changed", "1 (job step)", "2026-03-03 to 2026-03-08", "job 4:", "guest"):
        assert said in again.out
    assert "jobs.sacct, line 5" in again.err
    assert "line 5" in cli.text("rejected", "--store", url)


def test_a_gap_between_two_imports_shows_until_it_is_filled(tmp_path, url):
    def gaps(*days):
        dump = write(tmp_path, HEADER + "".join(row(day, f"03-{day:02}") for day in days), "jobs.sacct")
        return [gap["start"][:10] for gap in cli.data("import", dump, "--store", url)["clusters"][0]["gaps"]]

    assert (gaps(1, 2), gaps(10, 11)) == ([], ["2026-03-03"])
    assert "2026-03-03 to 2026-03-09" in cli.data("usage", "--store", url)["warnings"][0]
    assert cli.data("usage", "--store", url, "--from", "2026-03-10")["warnings"] == []
    assert gaps(5, 8) == []


def test_one_lost_day_is_a_gap_on_a_busy_cluster_but_a_long_jobs_edges_are_not(tmp_path):
    busy = [job("a", 24 * day + n / 10, 1) for day in (0, 1, 3) for n in range(100)]
    warnings = cli.data("usage", trace(tmp_path, job("a", -500, 1500), *busy))["warnings"]
    assert [warning.split(" on ")[1][:16] for warning in warnings] == ["2026-01-07 (UTC)"]


def test_a_file_that_never_names_a_gpu_says_so(tmp_path, url):
    dump = write(tmp_path, HEADER + row(1, "03-01", tres="cpu=4"), "jobs.sacct")
    assert "AccountingStorageTRES=gres/gpu" in cli.text("import", dump, "--store", url)


def test_a_report_on_a_file_names_the_row_that_it_left_out(tmp_path):
    dump = write(tmp_path, HEADER + row(1, "03-01") + row(2, "03-32"), "jobs.sacct")
    found = cli.data("usage", dump)
    assert (found["jobs"], "jobs.sacct, line 3" in found["warnings"][0]) == (1, True)
    assert "line 3" in cli.refusal("usage", dump, "--strict")


def test_a_pbs_job_deleted_in_a_later_import_stops_waiting(tmp_path, url):
    for name, line in (("1", pbs_line("Q", 0)), ("2", pbs_line("D", 30, text="requestor=ann@heron"))):
        cli.text("import", write(tmp_path, line, name), "--store", url)
    later = ("--from", "2026-03-04", "--as-of", "2026-03-09")
    assert [cli.data("usage", "--store", url, *when)["jobs"] for when in ((), later)] == [1, 0]


@pytest.mark.parametrize("rule", ["groups: [staff]", "queues: [gpu]", "projects: [p1]"])
def test_a_domain_can_match_a_pbs_job_by_other_names_in_a_file_and_in_the_store(tmp_path, url, rule):
    log = write(tmp_path, pbs_line("E", 3, start=1, more="project=p1"), "20260302")
    policy = write(tmp_path, f"domains:\n  x: {{share: 1, {rule}}}\n")
    cli.text("import", log, "--store", url)
    for source in ((log,), ("--store", url)):
        assert hours_by_name(cli.data("usage", *source, "--by", "domain", "--policy", policy)) == {"x": 4}
        assert cli.data("report", *source, "--policy", policy)["periods"][0]["delivered_hours"] == 4


def test_a_file_with_no_cluster_is_not_given_to_one_of_several_at_random(tmp_path):
    config = write(tmp_path, "clusters: {heron: {}, egret: {}}\n", "fairsteer.yaml")
    jobs = trace(tmp_path, job("a", 0, 1))
    assert "--cluster" in cli.refusal("import", jobs, "--config", config)
    assert (
        cli.data("import", jobs, "--config", config, "--cluster", "egret")["clusters"][0]["name"] == "egret"
    )


def test_a_file_without_a_header_is_read_by_its_columns(tmp_path, url):
    dump = write(tmp_path, row(1, "03-01").replace("|", "~~"), "jobs.sacct")
    how = ("--columns", HEADER.strip().replace("|", ","), "--delimiter", "~~")
    assert cli.data("usage", dump, *how)["hours"] == 2
    assert cli.data("import", dump, "--store", url, *how)["new"] == 1


def test_a_pipe_gives_what_the_file_gives(tmp_path, url):
    text = HEADER + row(1, "03-01") + row(2, "03-02", "b")
    command = [sys.executable, "-m", "fairsteer", "import", "-", "--store", url]
    subprocess.run(command, input=text, text=True, check=True, timeout=120)
    assert hours_by_name(cli.data("usage", "--store", url)) == {"a": 2, "b": 2}


def test_a_domain_that_had_jobs_only_before_a_dated_change_is_not_called_empty(tmp_path):
    policy = write(tmp_path, TWO + "changes: [{from: 2026-02-02, domains: {a: {share: 2}}}]\n")
    jobs = trace(tmp_path, job("a", 0, 1), job("b", 0, 1000))
    assert not [
        said for said in cli.data("report", jobs, "--policy", policy)["warnings"] if "belongs" in said
    ]


def test_a_doubt_about_a_map_reaches_the_report(tmp_path):
    write(tmp_path, "Project,Domain\na,x\n", "map.csv")
    policy = write(tmp_path, "account_map: map.csv\ndomains: {x: {share: 1}}\n")
    assert "map.csv" in cli.run("report", trace(tmp_path, job("a", 0, 1)), "--policy", policy).err

"""Reports on odd ranges, and to odd places."""

import os
import subprocess
import sys

import pytest

from fairsteer.model.times import iso
from fairsteer.reports.wording import opening, show_range
from fairsteer.store.database import Database
from fairsteer.store.store import Store
from support import cli
from support.ledger import TWO, at, job, trace, write
from support.stage import Stage, steering


def report(folder, *jobs, policy=TWO, options=()):
    return cli.data("report", trace(folder, *jobs), "--policy", write(folder, policy), *options)


def in_a_process(folder, policy, stdout, **variables):
    words = ["report", trace(folder, job("a", 0, 1)), "--policy", write(folder, policy), "--format", "csv"]
    command = [sys.executable, "-m", "fairsteer", *map(str, words)]
    environment = os.environ | {"PYTHONUNBUFFERED": ""} | variables
    return subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, env=environment, timeout=60)


def test_a_range_of_a_few_minutes_is_drawn_in_short_steps(tmp_path):
    course = report(tmp_path, job("a", 0, 1), options=["--to", "2026-01-05T00:03:30"])["course"]
    assert len(course["steps"]) == 21


def test_hidden_users_are_not_quoted_from_the_policy(tmp_path):
    policy = "period: week\ndomains:\n  a: {share: 1, accounts: [a]}\n  b: {share: 1, accounts: [zelda]}\n"
    assert "zelda" in str(report(tmp_path, job("a", 0, 1), policy=policy)["warnings"])
    hidden = report(tmp_path, job("a", 0, 1), policy=policy, options=["--hide-users"])
    assert "zelda" not in str(hidden)
    assert "no account belongs to domain b; check its accounts in the policy" in hidden["warnings"]


def test_a_domain_called_none_gets_no_suggestion_that_is_about_no_domain(tmp_path):
    policy = "period: week\ndomains:\n  None: {share: 1, accounts: [a]}\n"
    jobs = job("a", 0, 168), job("x", 0, 168)
    assert report(tmp_path, *jobs, policy=policy)["suggestions"]
    assert not report(tmp_path, *jobs, policy=policy, options=["--domain", "None"])["suggestions"]


def test_a_capacity_that_is_too_small_is_told_with_its_unit(tmp_path):
    found = report(tmp_path, job("a", 0, 100, gpus=8), options=["--capacity", "2", "--to", at(100)])
    assert "8 GPUs were in use at once, but the stated capacity is 2; check it" in found["warnings"]


def test_short_ranges_in_words():
    assert show_range("2026-03-10T10:00:00", "2026-03-10T10:00:01").endswith("10:00:00 to 10:00:01")
    assert opening(show_range("2026-03-30", "2026-03-31")) == "On 30 March 2026"
    assert opening(show_range("2026-03-29", "2026-03-31")) == "From 29 to 30 March 2026"


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no /dev/full")
def test_a_full_disk_behind_standard_output_is_an_error_in_words(tmp_path):
    with open("/dev/full", "w") as full:
        done = in_a_process(tmp_path, TWO, full)
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith(b"error: standard output cannot be written")


def test_csv_is_utf8_whatever_the_terminal(tmp_path):
    policy = 'period: week\ndomains:\n  "\\u6750\\u6599": {share: 1, accounts: [a]}\n'
    assert "材料" in in_a_process(tmp_path, policy, subprocess.PIPE, PYTHONIOENCODING="ascii").stdout.decode()


def test_what_the_daemon_did_after_a_stated_moment_does_not_count(tmp_path):
    url, stage = f"sqlite:///{tmp_path}/store.db", Stage(names=["a"])
    daemon = steering(stage, Store(Database.open(url, create=True, durable=False), "c"))
    stage.ran("a", 1, hours=10)
    for _ in range(3):
        stage.now += 600
        daemon.cycle()
    cuts = ([], ["--as-of", iso(stage.now)], ["--as-of", iso(stage.now - 600)])
    assert [cli.data("report", "--store", url, *cut)["steering"]["cycles"] for cut in cuts] == [3, 3, 2]


def test_a_peak_is_told_as_the_mean_that_it_is(tmp_path):
    words = ["report", trace(tmp_path, job("a", 0, 2, gpus=8)), "--policy", write(tmp_path, TWO)]
    page = cli.text(*words, "--to", at(168), "--as-of", at(168), "--format", "html")
    assert "In its busiest window, 4 GPUs were in use on average." in page


@pytest.mark.parametrize(("hours", "said"), [(20, "too few whole periods"), (336, "suggest no change")])
def test_too_little_evidence_is_not_passed_off_as_a_sound_policy(tmp_path, hours, said):
    jobs = trace(tmp_path, job("a", 0, hours), job("b", 0, hours))
    assert cli.text("report", jobs, "--policy", write(tmp_path, TWO), "--format", "html").count(said) == 2

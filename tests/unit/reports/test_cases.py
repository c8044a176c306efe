"""Accounting's awkward cases, each with an answer that was worked out beforehand."""

import csv
from pathlib import Path

import pytest

from support import cli
from support.ledger import hours_by_name, write

CASES = Path(__file__).parents[2] / "data" / "cases"
EXPECTED = {
    row["file"]: row
    for row in csv.DictReader((CASES / "expected.tsv").read_text().splitlines(), delimiter="\t")
}
ANY = 'domains: {all: {share: 1, accounts: ["*"]}}\n'


@pytest.fixture(params=["file", "store"])
def usage(request, tmp_path):
    def run(prefix, *flags, policy=None):
        (path,) = CASES.glob(f"{prefix}*")
        source = [path]
        if request.param == "store":
            source = ["--store", f"sqlite:///{tmp_path}/{prefix}.db"]
            cli.text("import", path, *source)
            assert cli.data("import", path, *source)["changed"] == 0
        rules = ["--policy", write(tmp_path, ANY + policy)] if policy else []
        return cli.data("usage", *source, "--by", "account", *flags, *rules)

    return run


@pytest.mark.parametrize("name", sorted(path.name for path in CASES.glob("*.sacct")))
def test_each_case_gives_its_answer(usage, name):
    case = EXPECTED[name]
    flags = ["--timezone", case["timezone"]]
    if case["as_of"] != "-":
        flags += ["--as-of", case["as_of"]]
    if case["window"] != "-":
        start, end = case["window"].split("/")
        flags += ["--from", start, "--to", end]
    result = usage(name, *flags)
    pairs = (pair.split("=") for pair in case["gpu_hours"].split(","))
    assert hours_by_name(result) == {account: float(hours) for account, hours in pairs}
    assert (result["resource"], result["jobs"]) == ("gpu", int(case["jobs"]))
    flagged = {
        "13": ["runaway job 1301"],
        "17": ["MIG slices (1g.10gb)", "shards"],
        "18": ["no record names a GPU"],
    }
    expected = flagged.get(name[:2], [])
    assert len(result["warnings"]) == len(expected)
    assert all(words in warning for words, warning in zip(expected, result["warnings"], strict=True))


def test_weights_for_slices_and_shards(usage):
    result = usage("17", policy="gpu_weights: {types: {1g.10gb: 1/7}, shard: 1/8}")
    assert (hours_by_name(result), result["warnings"]) == ({"astro": 1, "bio": 1}, [])


def test_gpus_of_no_known_type_get_the_default_weight(usage):
    result = usage("07", policy="gpu_weights: {types: {A100: 3}, default: 0.5}")
    assert hours_by_name(result) == {"astro": 2 * 3 * 2, "bio": 3 + 2 * 0.5}


def test_a_run_lost_to_a_node_is_refunded(usage):
    assert usage("03", policy="refund_node_failures: true")["rows"] == [
        {"name": "astro", "jobs": 3, "hours": 20}
    ]


def test_polls_count_once_on_either_side_of_a_month(usage):
    assert [usage("16", *flags)["hours"] for flags in ([], ["--to", "2026-03-01"])] == [10, 4]


def test_suspended_time_is_spread_evenly(usage):
    assert usage("12", "--to", "2026-03-02T09:00")["hours"] == pytest.approx(6 / 5)


def test_open_jobs_run_on_to_a_stated_moment(usage):
    assert hours_by_name(usage("13")) == {"astro": 192, "bio": 4}
    assert hours_by_name(usage("13", "--as-of", "2026-03-02T10:00Z")) == {"astro": 192, "bio": 2}
    assert hours_by_name(usage("13", "--as-of", "2026-03-03")) == {"astro": 192, "bio": 16}
    assert hours_by_name(usage("13", "--as-of", "2026-04-01")) == {"astro": 192, "bio": 48}


def test_other_resources(usage):
    assert [usage("18", "--resource", r)["hours"] for r in ("cpu", "node", "BILLING")] == [16, 2, 16]

import json

import pytest
import yaml
from jsonschema import Draft202012Validator

from fairsteer.shipped import shipped
from support import cli
from support.ledger import TWO, column, job, trace, write

BLEND = TWO.replace("share", "priority")


@pytest.fixture(autouse=True)
def nowhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FAIRSTEER_CONFIG", raising=False)


@pytest.mark.parametrize("name", ["minimal", "six-domains", "university"])
def test_a_shipped_policy_is_valid_and_fits_the_published_schema(name):
    path = shipped("policies") / f"{name}.yaml"
    checked = cli.data("policy", "check", path)
    assert (checked["valid"], checked["warnings"]) == (True, [])
    schema = cli.data("schema", "policy")
    Draft202012Validator.check_schema(schema)
    data = json.loads(json.dumps(yaml.safe_load(path.read_text()), default=str))
    assert Draft202012Validator(schema).is_valid(data)
    assert not Draft202012Validator(schema).is_valid(data | {"period": "daily"})


def test_check_warns_of_what_is_probably_not_meant(tmp_path):
    path = write(tmp_path, "period: {length: 3m, start: 2026-01-05}\ndomains: {a: {share: 1}}")
    said = cli.run("policy", "check", path).err
    assert "domain a lists no accounts" in said
    assert "m is minutes" in said
    assert "add --policy" in cli.refusal("policy", "check")


def test_targets_show_their_parts(tmp_path):
    history = trace(tmp_path, job("a", 0, 9), job("b", 0, 1))
    command = ("policy", "targets", write(tmp_path, BLEND), "--at", "2026-01-14")
    result = cli.data(*command, "--history", history)
    assert (result["start"], result["end"]) == ("2026-01-12T00:00:00+00:00", "2026-01-19T00:00:00+00:00")
    assert column(result, "target_share") == pytest.approx([0.7, 0.3])
    assert result["domains"][0]["parts"] == {"priority": 0.5, "usage": 0.9}
    row = cli.text(*command, "--history", history).splitlines()[3]
    assert row.split() == ["a", "50.0%", "90.0%", "70.0%", "0.0", "0.0%", "100.0%", "70.0%"]
    assert "no past usage is known" in cli.run(*command).err
    assert not (tmp_path / "fairsteer.db").exists()


def test_diff_shows_settings_and_targets(tmp_path):
    old = write(tmp_path, TWO, "old.yaml")
    new = write(tmp_path, TWO.replace("1", "3", 1), "new.yaml")
    assert cli.data("policy", "diff", old, new) == {
        "settings": [{"key": "domains.a.share", "old": 1, "new": 3}],
        "domains": [
            {"name": "a", "old_share": 0.5, "new_share": 0.75},
            {"name": "b", "old_share": 0.5, "new_share": 0.25},
        ],
    }
    assert "+25.0" in cli.text("policy", "diff", old, new)
    assert cli.text("policy", "diff", old, old) == "The two policies say the same.\n"
    more = write(tmp_path, TWO + "  c: {share: 2, floor: 5%}", "more.yaml")
    keys = [setting["key"] for setting in cli.data("policy", "diff", old, more)["settings"]]
    assert keys == ["domains.c.share", "domains.c.floor"]


@pytest.mark.parametrize(
    ("day", "when"), [("2026-01-01", "from 2026-02-01"), ("2026-04-01", "before 2026-03-01")]
)
def test_diff_sees_what_differs_only_at_other_times(tmp_path, day, when):
    change = "changes: [{from: DATE, domains: {a: {share: 3}}}]"
    old = write(tmp_path, TWO + change.replace("DATE", "2026-03-01"), "old.yaml")
    new = write(tmp_path, TWO + change.replace("DATE", "2026-02-01"), "new.yaml")
    settings = cli.data("policy", "diff", old, new, "--at", day)["settings"]
    assert settings == [{"key": f"domains.a.share {when}", "old": 1, "new": 3}]


def test_estimate_treats_like_domains_alike(tmp_path):
    history = trace(tmp_path, *(job(name, hour, 1 + hour % 12) for name in "ab" for hour in range(0, 200, 5)))
    command = ("policy", "estimate", write(tmp_path, TWO.replace("1", "3", 1)), "--history", history)
    result = cli.data(*command)
    assert column(result, "estimated_share") == pytest.approx([0.5, 0.5])
    assert (result["mae"], result["validation_mae"]) == pytest.approx((0.25, 0.25))
    assert "In sample: MAE 25.00 points" in cli.text(*command)


def test_estimate_with_little_or_no_data(tmp_path):
    policy = write(tmp_path, TWO)
    assert "no jobs to fit to" in cli.refusal("policy", "estimate", policy)
    one = trace(tmp_path, job("a", 0, 1))
    assert "too few windows" in cli.text("policy", "estimate", policy, "--history", one)
    no_gpus = trace(tmp_path, job("a", 0, 1, gpus=0), job("other", 0, 1))
    assert "no jobs to fit to" in cli.refusal("policy", "estimate", policy, "--history", no_gpus)

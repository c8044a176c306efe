import pytest

from support import cli


def test_steering_brings_the_demo_closer_to_its_targets_and_leaves_a_store_to_ask(tmp_path):
    result = cli.data("demo", "--days", 7, "--seed", 7, "--dir", tmp_path)

    before, after = (result[run]["periods"][0] for run in ("unsteered", "steered"))
    assert after["attainable_mae"] < 0.7 * before["attainable_mae"]
    assert result["utilisation"][1] > result["utilisation"][0] - 0.02
    store = ("--store", tmp_path / "demo.db")
    whole = cli.data("report", *store)
    stored = whole["periods"][-1]
    assert "the daemon watched only from 5 January 2026" in " ".join(whole["warnings"])
    for key in ("delivered_share", "attainable_share"):
        assert [d[key] for d in stored["domains"]] == pytest.approx(
            [d[key] for d in after["domains"]], abs=1e-4
        )
    assert result["steered"]["steering"]["changes"] == {"account_priority": result["changes"]}
    assert all((tmp_path / f"report.{kind}").stat().st_size > 4000 for kind in ("html", "pdf", "xlsx"))
    assert len(cli.data("history", *store)["changes"]) == result["changes"]
    assert "against a target of 34.0%" in " ".join(cli.data("explain", "materials", *store)["explanation"])
    assert cli.data("status", *store)["last_cycle"]["id"] == result["cycles"]

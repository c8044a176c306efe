"""`hint explain`, from files and from nothing."""

import pytest

from support import cli

HINT = "hint: ideally A100s with 80 GB, and keep off rack r12"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "nodes.yaml").write_text(
        "nodes:\n  a[1-2]: {gpus: 4, features: a100-80gb}\n  b1: {gpus: 2, features: a100-40gb}\n"
    )
    (tmp_path / "topology.conf").write_text("SwitchName=r12 Nodes=a1\nSwitchName=r13 Nodes=a2,b1\n")


def explained(hint, *options):
    return cli.data("hint", "explain", hint, "--rules-only", *options)


def arguments(told):
    return [word for option in told["options"] for word in option["arguments"]]


def test_nodes_and_topology_give_scores_and_options():
    told = explained(HINT, "--nodes-file", "nodes.yaml", "--topology", "topology.conf")
    assert [(node["name"], node["score"]) for node in told["nodes"]] == [("a2", 100), ("b1", 50), ("a1", 1)]
    assert arguments(told) == ["--prefer=a100-80gb", "--exclude=a1,b1"]
    assert [node["name"] for node in explained(HINT, "--nodes-file", "nodes.yaml", "--gpus", 4)["nodes"]] == [
        "a1",
        "a2",
    ]


def test_qsub_is_never_offered_a_name_that_the_cluster_lacks():
    told = explained("4 GPUs in racks r99 or r13", "--topology", "topology.conf", "--scheduler", "pbs")
    assert arguments(told) == ["-l", "select=1:ngpus=4:rack=r13"] and told["set"] is None
    assert "not known to have rack r99" in str(told["notes"])


def test_without_a_cluster_it_says_what_it_can():
    text = cli.text("hint", "explain", f"{HINT}. Flibber the \x1b[31mwobble", "--rules-only")
    assert all(part in text for part in ("avoid rack r12", "--prefer=a100", "Not understood", "Add --local"))
    assert "\x1b" not in text
    assert "longer than" in explained("a" * 10**6)["notes"][0]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ((), "give a hint"),
        ((HINT, "--partition", "gpu"), "only a live cluster has partitions"),
        ((HINT, "--topology", "none.csv"), "none.csv"),
        (("--job", "5", "--nodes-file", "nodes.yaml"), "leave out --nodes-file"),
    ],
)
def test_bad_usage_is_refused(options, said):
    assert said in cli.refusal("hint", "explain", *options)


def test_parse_knows_the_sites_own_names(tmp_path):
    (tmp_path / "own.csv").write_text("nodes,rack\nkestrel,attic\nmerlin,cellar\n")
    read = cli.data("hint", "parse", "not in the cellar", "--topology", "own.csv", "--rules-only")
    assert [(each["name"], each["value"]) for each in read["intents"]] == [("avoid_racks", ["cellar"])]

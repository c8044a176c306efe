"""`fairsteer place` on files, and the files themselves."""

import gzip

import pytest

from fairsteer.shipped import shipped
from support import cli

EXAMPLE = ("--nodes-file", shipped("slurm-conf") / "nodes-example.yaml")
JOBS = """\
jobs:
  slow: {gpus: 2, class: ai, time: 20h, running_on: old01, ran: 65m}
  wide: {gpus: 32, time: 1d}
  test: {gpus: 1, time: 5m}
  huge: {gpus: 4000}
"""


@pytest.fixture
def write(tmp_path):
    def write(text, name="file.yaml"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return write


def test_a_ranking_adds_up_and_accounts_for_every_node():
    found = cli.data("place", *EXAMPLE, "--gpus", 12, "--memory", "1.2T", "--top", 50)
    assert (found["class"], found["chosen"]) == ("ai", ["new01", "new02"])
    assert (
        found["candidates"] + sum(found["left_out"].values()) == 36 and found["left_out"]["too_small"] == 20
    )
    for row in found["ranking"]:
        assert row["score"] == pytest.approx(sum(found["weights"][t] * v for t, v in row["terms"].items()))


def test_the_text_says_why():
    text = cli.text("place", *EXAMPLE, "--gpus", 4)
    assert "new01 goes before old01 mainly because the job is expected to end sooner there" in text
    assert "in the pool isolation" in cli.text("place", *EXAMPLE, "--gpus", 1, "--class", "abnormal")
    unsure = ("--gpus", 1, "--class", "light", "--confidence", 0.6, "--time", "10h")
    assert "It is placed as ai: that is only 13% likely" in cli.text("place", *EXAMPLE, *unsure)
    assert "could never hold it" in cli.text("place", *EXAMPLE, "--gpus", 9, "--nodes", 1)


def test_a_jobs_file_gives_the_whole_advice_or_one_ranking(write):
    files = (*EXAMPLE, "--jobs-file", write(JOBS))
    found = cli.data("place", *files)
    assert {row["job"]: row["pools"] for row in found["placements"]} == {
        "wide": ["gpu"],
        "test": ["standard"],
        "huge": [],
    }
    assert [(move["job"], move["target"]) for move in found["moves"]] == [("slow", "new05")]
    assert "Power down: cpu[1-4],new[06-16],old[02-16]." in cli.text("place", *files)
    assert cli.data("place", "test", *files)["chosen"] == ["old01"]


def test_a_file_reads_the_same_however_it_was_saved(write):
    text = EXAMPLE[1].read_text()
    for saved in (text.replace("\n", "\r\n").encode("utf-16"), gzip.compress(text.encode("utf-8-sig"))):
        assert cli.data("place", "--nodes-file", write(saved), "--gpus", 1) == cli.data(
            "place", *EXAMPLE, "--gpus", 1
        )


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("nodes:\n  a: {gpu: 4}", "line 2, nodes.a.gpu: this key is not known here; did you mean 'gpus'?"),
        ("nodes:\n  a: {gpus: 4, used: {gpus: 5}}", "nodes.a.used.gpus: 5 is more than the 4"),
        ("nodes:\n  a[1-2]: {gpus: 4}\n  a2: {gpus: 4}", "line 3, nodes.a2: node a2 is named twice"),
        ("nodes:\n  a[1-999999999]: {gpus: 4}", "at most 100,000 nodes"),
        ("nodes:\n  a[1-: {gpus: 4}", "write names as Slurm does"),
        ("nodes:\n  a: {features: x}", "the node has no size"),
        ("nodes:\n  a: {gpus: 1, memory: nan}", "cannot use 'nan': write memory in GB"),
        ("nodes: {a: {gpus: 1}}\nplacement: {pools: {gpu: x, standard: X}}", "X also marks the pool gpu"),
        ("nodes: {a: {gpus: 1}}\nplacement: {pools: {gpu: 'a&b'}}", "write a feature in letters"),
        ("nodes: {a: {gpus: 1}}\nplacement: {fit: {ai: {gpu: 2}}}", "placement.fit.ai.gpu: cannot use '2'"),
        ("nodes: {a: {gpus: 1}}\nplacement: {hardware: {x: {speed: {ai: 0}}}}", "speed.ai: cannot use '0'"),
        ("nodes: {a: {gpus: 1}}\nplacement: {rebalance: {low: 90%}}", "it is not below `high`"),
    ],
)
def test_a_bad_nodes_file_is_refused_with_its_place(write, text, said):
    assert said in cli.refusal("place", "--nodes-file", write(text))


def test_a_misspelt_feature_is_warned_of(write):
    path = write("nodes: {a: {gpus: 1, features: a100}}\nplacement: {hardware: {a10: {}}}")
    assert "no node has the feature a10, which `hardware` names" in cli.run("place", "--nodes-file", path).err


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("jobs: {a: {gpus: 1, running_on: old1}}", "has no node old1; did you mean 'old"),
        ("jobs: {a: {gpus: 9, running_on: old01}}", "old01 has no room for it"),
        ("jobs: {a: {gpus: 1, running_on: cpu1}}", "cpu1 has no room for it"),
        ("jobs: {a: {class: heavy}}", "jobs.a.class: cannot use 'heavy'"),
    ],
)
def test_a_bad_jobs_file_is_refused(write, text, said):
    assert said in cli.refusal("place", *EXAMPLE, "--jobs-file", write(text))


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (("7", *EXAMPLE), "add --jobs-file"),
        (("7", "--gpus", 1), "--gpus describes a new job"),
        (("--confidence", "80%", *EXAMPLE), "add --class"),
        (("--config", "x", *EXAMPLE), "leave out --config"),
        (("--jobs-file", "x"), "add --nodes-file"),
        (("--gpus", 1), "give --nodes-file"),
        (("--nodes", 0, *EXAMPLE), "cannot use '0': write a whole number from 1 to 100000"),
        (("--gpus", -1, *EXAMPLE), "cannot use '-1': write a whole number from 0 to 100000"),
    ],
)
def test_options_that_do_not_go_together(options, said, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert said in cli.refusal("place", *options)

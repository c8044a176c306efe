from pathlib import Path
from xml.etree import ElementTree

import pytest

from fairsteer.model.times import DAY, HOUR
from support import cli
from support.stage import START, Stage, open_store, steering
from support.workflows import fans, write_workflow

EXAMPLE = Path(__file__).resolve().parents[3] / "examples" / "workflow.yaml"
NEEDED = 2 * 2 + 4 * 4 + 4 * 8 + (20 + 30 + 50 + 40) / 60
POLICY = "period: week\ndomains:\n  ai: {share: 3, accounts: [ai]}\n  bio: {share: 1, accounts: [bio]}\n"


@pytest.fixture(autouse=True)
def alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FAIRSTEER_CONFIG", raising=False)
    monkeypatch.setattr("time.time", lambda: START + 2 * DAY)


def plan(*args):
    return cli.data("workflow", "plan", EXAMPLE, *args)


def test_a_file_alone_gives_the_path_the_hours_and_the_chance(tmp_path):
    found = plan()
    assert found["critical_path"] == ["fetch", "prepare", "train-large", "score-large", "blend", "report"]
    assert (found["makespan"], found["gpu_hours"], found["share"]) == (40200, pytest.approx(NEEDED), None)
    assert found["chance"] > 0.85 > 0.6 > plan("--deadline", "11h10m")["chance"] > 0.4
    assert plan("--max-gpus", 4)["chance"] < 0.1
    assert plan("--deadline", "2026-01-08T09:00", "--timezone", "Asia/Seoul")["deadline"] == DAY
    assert plan("--deadline", "2026-01-01")["chance"] == 0
    assert list(tmp_path.iterdir()) == []


def test_a_policy_alone_gives_the_share_of_what_is_left_of_the_period():
    Path("policy.yaml").write_text(POLICY)
    share = plan("--policy", "policy.yaml", "--account", "BIO", "--cluster-size", 1)["share"]
    assert (share["domain"], share["remaining_hours"], share["fits"]) == ("bio", 5 * 24 / 4, False)
    said = " ".join(
        cli.text("workflow", "plan", EXAMPLE, "--policy", "policy.yaml", "--domain", "ai").split()
    )
    assert "90.0 GPU-hours for each of the cluster's GPUs" in said
    assert "add --account" in cli.run("workflow", "plan", EXAMPLE, "--policy", "policy.yaml").err
    assert "ai, bio" in cli.refusal("workflow", "plan", EXAMPLE, "--policy", "policy.yaml", "--domain", "x")


def test_a_store_takes_off_what_the_domain_has_had(tmp_path):
    stage = Stage(gpus=100)
    stage.ran("ai", 50, hours=10), stage.ran("bio", 50, hours=20)
    steering(stage, open_store(tmp_path)).cycle()
    share = plan("--store", f"sqlite:///{tmp_path}/store.db", "--account", "bio")["share"]
    assert share["remaining_hours"] == pytest.approx(0.1 * (1500 + 100 * 5 * DAY / HOUR) - 1000)
    assert (share["delivered_hours"], share["fits"]) == (1000, True)


def test_a_configuration_that_was_not_asked_for_cannot_stop_a_plan():
    Path("fairsteer.yaml").write_text("clusters: [")
    result = cli.run("workflow", "plan", EXAMPLE)
    assert result.code == 0 and "share is left out" in result.err


def test_the_text_chart_puts_each_task_where_it_runs(tmp_path):
    tasks = {"a": {"runtime": "20s"}, "b": {"runtime": "30s", "after": "a"}, "c": {"runtime": "10s"}}
    text = cli.text("workflow", "plan", write_workflow(tmp_path / "w.yaml", tasks), "--deadline", "100s")
    bars = {line[0]: line[-51:] for line in text.splitlines() if line.endswith("|")}
    assert bars == {
        "a": "#" * 10 + "." * 10 + " " * 30 + "|",
        "b": " " * 10 + "#" * 15 + "." * 25 + "|",
        "c": "=" * 5 + "." * 45 + "|",
    }


@pytest.mark.parametrize("widths", [(1,), (1, 8, 1), (1, 150, 1), (1,) * 100])
def test_a_chart_of_any_size_stays_short_and_keeps_names_as_text(tmp_path, widths):
    odd = "</text><script>\x1b[2J"
    tasks = {name: {"runtime": "1m", "after": after} for name, after in fans(*widths).items()}
    path = write_workflow(tmp_path / "w.yaml", tasks | {odd: {"runtime": "0s"}}, name=odd)
    text = cli.text("workflow", "plan", path)
    assert len(text.splitlines()) < 40 and "\x1b" not in text
    cli.text("workflow", "plan", path, "-o", "chart.svg")
    tags = [element.tag.partition("}")[2] for element in ElementTree.parse("chart.svg").iter()]
    assert tags.count("title") == sum(widths) + 1 and "script" not in tags


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["plan"], "name one thing"),
        (["plan", EXAMPLE, "--max-gpus", 2], "'train-medium' could never start"),
        (["plan", EXAMPLE, "-o", "a.png"], "end the name in .svg"),
        (["plan", EXAMPLE, "-o", EXAMPLE], "also an input"),
        (["plan", "--job", "--all"], "write a job's id"),
        (["status", "w.yaml"], "no run is recorded"),
    ],
)
def test_bad_usage(args, said):
    assert said in cli.refusal("workflow", *args)

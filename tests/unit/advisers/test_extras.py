"""The commands where the extras are installed but cannot be loaded, as after an upgrade of CUDA."""

import json
import sys

import pytest

from support import cli
from support.ledger import job, trace

CAUSE = "is installed but cannot be loaded (libcudnn.so.9: no such file)"


@pytest.fixture(autouse=True)
def broken(tmp_path, monkeypatch):
    for name, error in {"torch": "OSError", "xgboost": "ValueError", "gymnasium": "ImportError"}.items():
        (tmp_path / f"{name}.py").write_text(f"raise {error}('libcudnn.so.9: no such file\\nmore')")
        monkeypatch.delitem(sys.modules, name, raising=False)
    monkeypatch.syspath_prepend(tmp_path)


@pytest.fixture
def jobs(tmp_path):
    return trace(tmp_path, *(job("ab"[n % 2], n / 2, 2 if n % 2 else 0.1) for n in range(900)))


@pytest.fixture
def flow(tmp_path):
    (tmp_path / "flow.yaml").write_text("tasks: {a: {runtime: 1h}}")
    return tmp_path / "flow.yaml"


@pytest.mark.parametrize(
    ("words", "fallback"),
    [
        ("classify evaluate", "rules"),
        ("forecast train", "plain blend"),
        ("forecast train --run-times", "per-user"),
    ],
)
def test_the_fallback_answers_and_says_why(jobs, words, fallback):
    found = cli.data(*words.split(), jobs)
    assert found["in_use"] == fallback and CAUSE in found["note"]


def test_workflows_are_compared_without_the_learned_methods(flow, tmp_path):
    cli.text("workflow", "simulate", flow, "--rounds", 1, "--output", tmp_path / "out.json")
    found = json.loads((tmp_path / "out.json").read_text())
    assert CAUSE in found["notes"][0] and not any(row["learned"] for row in found["methods"].values())


@pytest.mark.parametrize("words", ["classify train", "forecast train", "forecast train --run-times"])
def test_an_output_with_no_folder_is_refused_before_any_training(jobs, words, tmp_path):
    said = cli.refusal(*words.split(), jobs, "--output", tmp_path / "absent" / "model")
    assert "absent is no folder" in said and "Training" not in said

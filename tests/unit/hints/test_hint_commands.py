"""`hint parse` and `hint evaluate`."""

import io
import json
import sys

import pytest

from support.cli import data, refusal, run, text

LABELLED = [
    {"text": "not r1 or r2", "language": "en", "intents": [{"name": "avoid_racks", "value": ["R2", "r1"]}]},
    {"text": "2 GPUs", "language": "en", "intents": [{"name": "prefer_gpus", "value": 3}]},
    {
        "text": "en 20 minutos",
        "language": " ES",
        "intents": [{"name": "finish_within", "value": 0.33, "strength": 1.5}],
    },
]


@pytest.fixture(autouse=True)
def no_configuration(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FAIRSTEER_CONFIG", raising=False)


def parsed(monkeypatch, content):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(content))))
    result = run("hint", "parse", "--format", "json", "--rules-only")
    assert result.code == 0, result
    return [json.loads(line)["intents"] for line in result.out.splitlines()], result.err


def test_every_line_gets_one_line_in_the_fixed_format(monkeypatch):
    lines = [
        b"\xff\xfe\x00\x81",
        b"hint: \x1b[1mavoid\x1b[0m rack r12\r",
        b"",
        b"ssd " * 300_000,
        b"a\rb\x0bc\xe2\x80\xa8d",
        b"SSD",
    ]
    readings, err = parsed(monkeypatch, b"\n".join(lines))
    rack = {"name": "avoid_racks", "value": ["r12"], "strength": 1.0, "confidence": 0.95}
    assert readings == [
        [],
        [rack],
        [],
        [],
        [],
        [{"name": "prefer_ssd", "value": None, "strength": 1.0, "confidence": 0.8}],
    ]
    assert err == "warning: hint 4 was not read: it is longer than 1,000 characters\n"


@pytest.mark.parametrize("encoding", ["utf_8_sig", "utf_16", "utf_16_be", "cp1252"])
def test_hints_read_the_same_however_they_were_saved(monkeypatch, encoding):
    hints = "hint: fünf GPUs\r\n32 núcleos\r\n"
    readings, _ = parsed(monkeypatch, hints.encode(encoding))
    assert [intents[0]["value"] for intents in readings] == [5, 32]


def test_text_shows_what_was_not_understood_without_moving_the_cursor():
    out = text("hint", "parse", "--rules-only", "ideally 2 TB of scratch. wibble\x1b[2Jwobble")
    assert out == 'prefer_scratch 2048 GB (if possible); not understood: "wibble\\x1b[2Jwobble"\n'


def test_a_missing_encoder_is_said_once_on_standard_error(tmp_path):
    result = run("hint", "parse", "--model-dir", tmp_path, "wibble", "wobble", "--format", "json")
    assert (result.code, result.out) == (0, '{"intents": []}\n' * 2)
    assert result.err.count("read by rules alone") == 1


def test_evaluate_scores_languages_intents_and_strength(tmp_path):
    (tmp_path / "hints.jsonl").write_text("\n\n".join(map(json.dumps, LABELLED)))
    scores = data("hint", "evaluate", "hints.jsonl", "--rules-only")["methods"]["rules"]
    assert scores["languages"] == {
        "en": {"hints": 2, "wholly_right": 0.5},
        "es": {"hints": 1, "wholly_right": 1},
    }
    assert scores["intents"]["prefer_gpus"] == {"labelled": 1, "precision": 0, "recall": 0}
    assert (scores["strength_right"], [wrong["text"] for wrong in scores["wrong"]]) == (0.5, ["2 GPUs"])
    shown = text("hint", "evaluate", "hints.jsonl", "--rules-only", "--show-wrong")
    assert "66.7%" in shown and "labelled: prefer_gpus 3" in shown


@pytest.mark.parametrize(
    ("line", "why"),
    [
        ("text,language", "'text,language' is not a line of JSON"),
        ("[" * 100_000, "is not a line of JSON"),
        ('{"text": 4, "intents": []}', "it needs a `text`"),
        ('{"text": "", "intents": [{"name": "prefer_gpus", "value": "two"}]}', "prefer_gpus takes a number"),
    ],
    ids=["csv", "deep", "text", "value"],
)
def test_a_bad_line_is_named(tmp_path, line, why):
    (tmp_path / "hints.jsonl").write_text(f"{json.dumps(LABELLED[0])}\n{line}\n")
    message = refusal("hint", "evaluate", "hints.jsonl")
    assert "hints.jsonl, line 2" in message and why in message

"""The encoder and the endpoint, and what happens without them."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import jsonschema
import pytest
from pydantic import ValidationError

from fairsteer.advisers.extras import lacking
from fairsteer.advisers.hints import hub, reader
from fairsteer.advisers.hints.reader import by_rules, open_reader
from fairsteer.model.hints import Method
from fairsteer.settings.advisers.hints import KEY_VARIABLE, Hints
from support.receivers import HOST, closed_port, slow_server

INDIRECT = "anybody on earth should be able to visit the demo online"
PLAIN = "keep off rack r12"
RACK = {"name": "avoid_racks", "value": ["r12"], "strength": 1.5, "confidence": 0.7, "words": "rack r12"}
needs_extra = pytest.mark.skipif(bool(lacking("tokenizers", "huggingface_hub")), reason="no extra `hints`")


@pytest.fixture(scope="module")
def with_encoder():
    opened = open_reader(Hints(download_timeout="1m"))
    if not opened.has_encoder():
        pytest.skip(opened.notes[0])
    return opened


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (INDIRECT, "prefer_public_ip"),
        ("gpu12 is a relic", "avoid_nodes"),
        ("denk an die Erderwärmung", "prefer_low_carbon"),
    ],
)
def test_the_encoder_reads_what_the_rules_miss(with_encoder, text, name):
    reading = with_encoder.read(text)
    assert ([intent.name for intent in reading.intents], reading.method) == ([name], Method.ENCODER)
    assert name not in [intent.name for intent in by_rules(text).intents]


def test_the_encoder_makes_nothing_of_chatter_and_is_not_asked_about_plain_hints(with_encoder):
    assert not with_encoder.read("fourth attempt at the galaxy merger plots").intents
    assert with_encoder.read(PLAIN) == by_rules(PLAIN)


def falls_back(settings, why, text=INDIRECT):
    told = []
    opened = open_reader(settings, told.append)
    assert opened.read(text) == by_rules(text)
    assert opened.read(text + "!") == by_rules(text + "!")
    assert len(told) == 1 and why in told[0], told
    return told[0]


def test_without_the_extra_the_rules_read(monkeypatch):
    monkeypatch.setattr(reader, "lacking", lambda *_: "tokenizers is not installed")
    falls_back(Hints(), "tokenizers is not installed")


@needs_extra
def test_a_folder_without_the_model_or_with_a_damaged_one_ends_in_the_rules(tmp_path):
    falls_back(Hints(model_dir=tmp_path), "lacks config.json")
    for name in hub.FILES:
        (tmp_path / name).write_text('{"num_hidden_layers": 1, "num_attention_heads": 1}')
    falls_back(Hints(model_dir=tmp_path), "cannot be loaded")


@needs_extra
def test_a_hub_that_never_answers_ends_in_the_rules(tmp_path, monkeypatch):
    monkeypatch.setattr(hub, "_cached", lambda: None)
    falls_back(Hints(download=False), "`download` is off")
    with slow_server() as (port, _):
        for name, value in {
            "HF_ENDPOINT": f"http://{HOST}:{port}",
            "HF_HOME": tmp_path,
            "no_proxy": HOST,
        }.items():
            monkeypatch.setenv(name, str(value))
        falls_back(Hints(), "hub cannot be reached")


class _Model(BaseHTTPRequestHandler):
    def do_POST(self):
        self.request_body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.asked.append(self)
        self.send_response(self.server.status)
        self.end_headers()
        with contextlib.suppress(OSError):
            self.wfile.write(self.server.reply)

    def log_message(self, *args):
        pass


def chat(content):
    return json.dumps({"choices": [{"message": {"content": content}}]}).encode()


def answer(*intents):
    return chat(json.dumps({"intents": intents, "not_understood": []}))


@pytest.fixture
def model():
    with HTTPServer((HOST, 0), _Model) as server:
        server.asked, server.status, server.reply = [], 200, answer(RACK)
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        yield server
        server.shutdown()
        thread.join()


def at(port, cache=10, **more):
    return Hints(
        encoder=False, cache=cache, endpoint={"url": f"http://{HOST}:{port}/v1", "model": "m", **more}
    )


def test_an_endpoint_gets_the_schema_and_the_key_and_its_answer_is_used(model, tmp_path, monkeypatch):
    (tmp_path / "key").write_text("from-file\n")
    monkeypatch.setenv(KEY_VARIABLE, "from-variable")
    reading = open_reader(at(model.server_port, key_file=tmp_path / "key")).read("hint: " + PLAIN)
    open_reader(at(model.server_port)).read(PLAIN)
    assert reading.to_json() == {"intents": [RACK], "not_understood": [], "method": "endpoint", "refusal": ""}
    assert [asked.headers["authorization"] for asked in model.asked] == [
        "Bearer from-file",
        "Bearer from-variable",
    ]
    asked = model.asked[0]
    assert (asked.path, asked.request_body["messages"][-1]["content"]) == ("/v1/chat/completions", PLAIN)
    schema = jsonschema.Draft202012Validator(asked.request_body["response_format"]["json_schema"]["schema"])
    assert schema.is_valid({"intents": [RACK], "not_understood": []})
    assert not schema.is_valid({"intents": [RACK | {"name": "set_qos"}], "not_understood": []})


def test_the_cache_keeps_the_latest_readings_and_a_refused_hint_is_never_sent(model):
    opened = open_reader(at(model.server_port, cache=2))
    for text in ("r12 a", "r12 b", "r12 a", "r12 c", "r12 a", "r12 b", "x" * 2000):
        opened.read(text)
    assert [asked.request_body["messages"][-1]["content"][-1] for asked in model.asked] == list("abcb")


@pytest.mark.parametrize(
    "reply",
    [
        b"",
        b"<html>\xff",
        b"[" * 50_000,
        b" " * 1_000_000,
        chat("Sure! Here are the intents:"),
        chat(None),
        chat("[]"),
        chat('{"intents": [], "not_understood": [4]}'),
        answer(RACK | {"name": "set_priority"}),
        answer(RACK | {"value": ["r12; reboot"]}),
        answer(RACK | {"value": ["r99"]}),
        answer(RACK | {"strength": 100}),
        answer(RACK | {"name": "prefer_gpus", "value": float("inf")}),
        answer(*[RACK] * 100),
    ],
    ids=lambda reply: str(len(reply)),
)
def test_a_babbling_endpoint_ends_in_the_fallback(model, reply):
    model.reply = reply
    falls_back(at(model.server_port), "its answer", PLAIN)
    assert len(model.asked) == 2


def test_a_failing_endpoint_is_left_alone_for_a_while(model, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, "s3cret")
    model.status, model.reply = 401, b"s3cret is wrong"
    assert "s3cret" not in falls_back(at(model.server_port), "401", PLAIN)
    assert len(model.asked) == 1
    model.asked.clear()
    monkeypatch.setattr(reader, "_REST", 0)
    opened = open_reader(at(model.server_port))
    assert opened.read(PLAIN).method is Method.RULES
    model.status, model.reply = 200, answer(RACK)
    assert opened.read(PLAIN).method is Method.ENDPOINT


def test_a_dead_or_dripping_endpoint_ends_in_the_fallback():
    with closed_port() as port:
        falls_back(at(port), "cannot be reached", PLAIN)
    with slow_server(b"HTTP/1.1 200 OK\r\n\r\n", drip=b" ") as (port, _):
        falls_back(at(port, timeout="1s"), "no whole answer within 1 s", PLAIN)


@pytest.mark.parametrize(
    "url", ["llm.example.org", "http://llm.example.org/v1", "https://a:b@llm.example.org"]
)
def test_an_unsafe_address_is_refused(url):
    with pytest.raises(ValidationError):
        Hints(endpoint={"url": url, "model": "m"})

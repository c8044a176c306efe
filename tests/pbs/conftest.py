"""Each test that takes `pbs` runs twice: on recorded replies, and on the server that is offered, if any."""

import os
import re
from pathlib import Path

import pytest

from support.pbs import Server
from support.pbs_tape import Player, Recorder

RECORDED = Path(__file__).parent / "recorded"


@pytest.fixture(scope="session")
def offered():
    if not (conf := os.environ.get("FAIRSTEER_TEST_PBS")):
        pytest.skip("no throwaway PBS is offered; set FAIRSTEER_TEST_PBS to its pbs.conf")
    server = Server(conf)
    undo = server.prepare()
    yield server
    undo()


@pytest.fixture
def server(offered):
    put_back = offered.remember()
    yield offered
    put_back()


@pytest.fixture(params=["recorded", pytest.param("live", marks=pytest.mark.pbs)])
def pbs(request, tmp_path_factory, monkeypatch):
    """With FAIRSTEER_RECORD_PBS set, a live run replaces the recording."""
    name = re.sub(r"\b(live|recorded)\b", "", request.node.name.removeprefix("test_"))
    path = RECORDED / f"{'-'.join(re.findall(r'[a-z0-9]+', name))}.jsonl"
    if request.param == "recorded":
        player = Player(path, tmp_path_factory.mktemp("pbs"), monkeypatch)
        yield player
        player.finish()
        return
    recorder = Recorder(request.getfixturevalue("server"), monkeypatch)
    yield recorder
    if os.environ.get("FAIRSTEER_RECORD_PBS"):
        recorder.save(path)

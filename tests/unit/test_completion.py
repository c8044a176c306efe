"""Completion: what is offered, and that a real bash puts it on the line."""

import os
import pty
import select
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer.main
from hypothesis import given, settings
from hypothesis import strategies as st

from fairsteer.cli.completion import offer
from fairsteer.cli.main import app
from fairsteer.testbed.packages import Unavailable
from support import cli
from support.services import skip_if_unavailable

ROOT = typer.main.get_command(app)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("rol", ["rollback"]),
        ("_", []),
        ("--v", ["--version"]),
        ("testbed d", ["down"]),
        ("status --fo", ["--format"]),
        ("status --format ", ["text", "json"]),
        ("status --format=j", ["json"]),
        ("status --format 'j", ["json"]),
        ("status --cluster --format --fo", ["--format"]),
        ("status --cluster ", []),
        ("status --nonsense=", []),
        ("schema --format json p", ["policy"]),
        ("schema policy ", ["--format", "--help"]),
        ("completion ", ["bash", "zsh", "fish"]),
        ("nonsense ", []),
        ("status -c ", "files"),
        ("status --config=a", "files"),
        ("import --strict 'a b' c ", "files"),
        ("import -- --f", "files"),
        ("init --dir ", "folders"),
    ],
)
def test_what_is_offered(line, expected):
    found = offer(ROOT, f"fairsteer {line}")
    assert (list(found.words) if found.kind == "words" else found.kind) == expected


def test_every_parameter_of_every_command_can_be_completed():
    def visit(command, line):
        for param in command.params:
            if param.param_type_name == "option" and not param.hidden:
                assert param.opts[0] in offer(ROOT, f"{line} -").words
                assert offer(ROOT, f"{line} {param.opts[0]} ").kind in ("words", "files", "folders")
        for name in offer(ROOT, f"{line} ").words if hasattr(command, "commands") else ():
            visit(command.commands[name], f"{line} {name}")

    visit(ROOT, "fairsteer")


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.sampled_from([*"\"'\\ =-#\n\té", "status ", "policy ", "--format", "-- "])))
def test_any_line_gets_an_answer_of_one_word_a_line(pieces):
    for word, about in offer(ROOT, "fairsteer " + "".join(pieces)).words.items():
        assert word.split() == [word]
        assert not set(about) & set("\t\n")


def test_an_unknown_shell_is_refused():
    assert "'bash', 'zsh', 'fish'" in cli.refusal("completion", "csh")


def test_completing_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "fairsteer", "_complete"]
    done = subprocess.run(command, input="fairsteer rol", capture_output=True, text=True, timeout=60)
    assert done.stdout.startswith("words\nrollback\tUndo")
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numpy", "sqlalchemy", "pydantic", "yaml", "rich"}


def test_tab_in_a_real_bash(tmp_path):
    with skip_if_unavailable():
        if not shutil.which("bash"):
            raise Unavailable("bash is not installed")
    (tmp_path / "my site.yaml").touch()
    (tmp_path / "my folder").mkdir()
    (tmp_path / "rc").write_text('PS1=; eval "$(fairsteer completion bash)"\n')
    typed = {
        "rol\t--format=j\t": "rollback|--format=json|",
        "status --store sqlite:///a -c my\\ s\t": "status|--store|sqlite:///a|-c|my site.yaml|",
        "init --dir m\t": "init|--dir|my folder/|",
        "status --cluster r\t": "status|--cluster|r|",
    }
    # Ctrl-A goes to the line's start, so that the completed line is printed and not run.
    keys = "".join(f"fairsteer {line}\x01>>seen printf '%s|' \n" for line in typed) + "exit\n"
    env = {
        "PATH": f"{Path(sys.executable).parent}:{os.defpath}",
        "HOME": str(tmp_path),
        "INPUTRC": os.devnull,
    }
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    command = ["bash", "--rcfile", "rc", "-i"]
    with subprocess.Popen(command, cwd=tmp_path, env=env, start_new_session=True, **streams) as bash:
        try:
            os.write(ours, keys.encode())
            while bash.poll() is None:
                if select.select([ours], [], [], 0.05)[0]:
                    os.read(ours, 4096)
        finally:
            bash.kill()
            os.close(ours)
            os.close(theirs)
    assert (tmp_path / "seen").read_text().split("fairsteer|")[1:] == list(typed.values())

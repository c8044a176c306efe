"""The systemd units, judged by systemd's own analyser. No service manager is started."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from fairsteer.shipped import shipped
from fairsteer.testbed.packages import library_folders, unpacked
from support import cli
from support.services import skip_if_unavailable

UNITS = {path.name: path.read_text() for path in sorted((shipped("deploy") / "systemd").glob("*.service"))}
PROGRAM = "/opt/fairsteer/bin/fairsteer"


@pytest.fixture(scope="module")
def analyse(tmp_path_factory):
    folder, env = tmp_path_factory.mktemp("units"), {"PATH": os.defpath, "LC_ALL": "C"}
    if not (program := shutil.which("systemd-analyze")):
        with skip_if_unavailable():
            root = unpacked("systemd", ["systemd"])
        program = root / "usr/bin/systemd-analyze"
        libraries = [*library_folders(root), *root.glob("usr/lib/*/systemd")]
        env["LD_LIBRARY_PATH"] = os.pathsep.join(map(str, libraries))
        env["SYSTEMD_UNIT_PATH"] = f"{root}/lib/systemd/system:{root}/usr/lib/systemd/system"
    for name, text in UNITS.items():
        (folder / name).write_text(text.replace(PROGRAM, sys.executable).replace("/bin/kill", "/bin/sh"))

    def run(*words):
        argv = [program, *words, *(folder / name for name in UNITS)]
        return subprocess.run(argv, env=env, capture_output=True, text=True, timeout=60)

    return run


def test_systemd_understands_every_line(analyse):
    done = analyse("verify")
    ours = [line for line in done.stderr.splitlines() if "fairsteer" in line]
    # RestartMode came with systemd 254, and earlier releases do not need it.
    assert (done.returncode, [line for line in ours if "'RestartMode'" not in line]) == (0, [])


def test_the_exposure_stays_low(analyse):
    said = analyse("security", "--offline=true").stdout
    levels = [float(level) for level in re.findall(r"Overall exposure level for \S+: ([\d.]+)", said)]
    assert len(levels) == len(UNITS) == 3
    assert max(levels) < 2


def test_all_have_one_sandbox():
    assert len({re.search(r"(?s)# The sandbox.*?\n(\n|\Z)", text)[0].strip() for text in UNITS.values()}) == 1


@pytest.mark.parametrize("name", UNITS)
def test_the_command_and_its_flags_exist(name):
    command, *words = re.search(rf"(?m)^ExecStart={PROGRAM} (.*)", UNITS[name])[1].split()
    assert {word for word in words if word.startswith("--")} <= set(cli.text(command, "--help").split())

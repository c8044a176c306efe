"""What a user installs works away from the checkout."""

import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.packaging
ROOT = Path(__file__).resolve().parents[2]
SOURCES = (
    "daemon",
    "sql",
    "slurm-conf",
    "pbs-conf",
    "policies",
    "monitoring",
    "deploy",
    "pyproject.toml",
    "README.md",
    "LICENSE",
    ".gitignore",
)


def run(*argv, cwd):
    done = subprocess.run(argv, cwd=cwd, capture_output=True, text=True, timeout=500, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def as_wheel(source, folder):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, source, cwd=folder)
    return next(folder.glob("fairsteer-*.whl"))


def as_git_url(source):
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false")
    for command in (["init"], ["add", "--all"], [*identity, "commit", "--message", "test"]):
        run("git", *command, cwd=source)
    return f"git+{source.as_uri()}"


def test_a_git_install_is_the_wheel_and_runs_the_demo_without_torch(tmp_path):
    source, venv = tmp_path / "source", tmp_path / "venv"
    source.mkdir()
    for name in SOURCES:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    wheel = as_wheel(source, tmp_path)
    run(sys.executable, "-m", "venv", venv, cwd=tmp_path)
    run(venv / "bin" / "pip", "install", "--no-compile", as_git_url(source), cwd=tmp_path)
    shutil.rmtree(source)
    (packages,) = venv.glob("lib/*/site-packages")
    with zipfile.ZipFile(wheel) as archive:
        packed = {name: archive.read(name) for name in archive.namelist() if not name.endswith("/RECORD")}
    installed = {
        str(path.relative_to(packages)) for path in packages.glob("fairsteer/**/*") if path.is_file()
    }
    assert installed == {name for name in packed if name.startswith("fairsteer/")}
    assert [name for name, content in packed.items() if (packages / name).read_bytes() != content] == []

    result = json.loads(
        run(venv / "bin" / "fairsteer", "demo", "--days", "2", "--format", "json", cwd=tmp_path)
    )

    assert result["changes"] > 0
    assert "Scheduling gap" in (tmp_path / "fairsteer-demo" / "report.txt").read_text()
    assert "torch" not in run(venv / "bin" / "pip", "list", cwd=tmp_path)
    assert list(venv.glob("lib/*/site-packages/fairsteer/_shipped/slurm-conf/testbed/slurm.conf"))
    assert list(venv.glob("lib/*/site-packages/fairsteer/_shipped/monitoring/alerts.yaml"))
    assert list(venv.glob("lib/*/site-packages/fairsteer/_shipped/deploy/systemd/fairsteer.service"))
    shutil.rmtree(venv)


def test_help_imports_nothing_heavy(tmp_path):
    script = "import sys, fairsteer.cli.main; print(*sys.modules)"
    loaded = set(run(sys.executable, "-c", script, cwd=tmp_path).split())
    assert "typer" in loaded
    assert not loaded & {"numpy", "scipy", "sqlalchemy", "pydantic", "apscheduler", "yaml"}

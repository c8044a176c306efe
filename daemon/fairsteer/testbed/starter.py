"""What a person needs beside a running testbed: files for the daemon, and a shell that reaches it."""

import shlex
from collections.abc import Iterable
from pathlib import Path

import yaml

from fairsteer.shipped import shipped
from fairsteer.testbed.folders import write_private
from fairsteer.testbed.slurm import Testbed

_SLURM_PREFIXES = ("SLURM_", "SBATCH_", "SACCT_", "SQUEUE_", "SCANCEL_", "SCONTROL_", "SINFO_", "SRUN_")
_STORE = "fairsteer.db"
TOKEN_FILE = "rest.token"
_TOKEN_SECONDS = 30 * 86400


def write_starter_files(testbed: Testbed) -> tuple[Path, Path]:
    """Writes the configuration and the policy of a new cluster, and returns their paths.

    A policy from an earlier cluster stays. That cluster's store goes, since its jobs and settings are
    gone, and its configuration is renamed if it was edited.
    """
    config, policy = testbed.directory / "fairsteer.yaml", testbed.directory / "policy.yaml"
    if not policy.exists():
        policy.write_text((shipped("slurm-conf") / "testbed" / "policy.yaml").read_text())
    for suffix in ("", "-wal", "-shm", "-journal"):
        (testbed.directory / f"{_STORE}{suffix}").unlink(missing_ok=True)
    (testbed.directory / TOKEN_FILE).unlink(missing_ok=True)
    if testbed.rest_url:
        write_private(testbed.directory / TOKEN_FILE, f"{testbed.token(seconds=_TOKEN_SECONDS)}\n")
    settings = {
        "version": 1,
        "mode": "shadow",
        "policy": policy.name,
        "store": f"sqlite:///{_STORE}",
        "cycle": "3s",
        "clusters": {
            testbed.cluster: {"slurm": {"environment": testbed.env}, "levers": {"account_priority": {}}}
        },
    }
    text = yaml.safe_dump(settings, sort_keys=False, width=10_000).encode()
    if config.exists() and config.read_bytes() != text:
        config.replace(config.with_suffix(".yaml.old"))
    config.write_bytes(text)
    return config, policy


def shell_lines(testbed: Testbed, inherited: Iterable[str]) -> list[str]:
    """Points a POSIX shell at the testbed, and clears the variables that could point it elsewhere."""
    stale = sorted(name for name in inherited if name.startswith(_SLURM_PREFIXES) and name.isidentifier())
    lines = [f"unset {name}" for name in stale]
    for name, value in testbed.env.items():
        if name == "PATH":
            value = value.partition(":")[0]  # the shell keeps its own system folders
        rest = f'"${{{name}:+:${name}}}"' if name.endswith("PATH") else ""
        lines.append(f"export {name}={shlex.quote(value)}{rest}")
    return lines

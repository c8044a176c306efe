"""What one testbed consists of, and the configuration files that follow from that."""

import json
import os
import pwd
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from string import Template

from fairsteer.errors import InputError
from fairsteer.shipped import shipped
from fairsteer.testbed.folders import write_private

CLUSTER = "testbed"
PARENTS = ("north", "south")
ACCOUNTS = tuple(f"{parent}-{field}" for parent in PARENTS for field in ("ai", "mat", "bio"))
SIZES = {"nodes": range(1, 33), "gpus_per_node": range(1, 17), "cpu_nodes": range(9)}
_CPUS_PER_GPU = 4
_JWT = "AuthAltTypes=auth/jwt\nAuthAltParameters=jwt_key={}/jwt.key"
_NODE = "NodeName="
_NODE_TRAITS = re.compile(r"((Features|Weight|RealMemory|TmpDisk)=[\w,.:-]+( |$))+")
# These keys make the cluster a testbed: with other values it could reach a site's own services.
_FIXED = {
    *("clustername", "slurmctldhost", "slurmctldport", "authinfo", "statesavelocation", "slurmdspooldir"),
    *("accountingstoragehost", "accountingstorageport", "accountingstoragepass", "nodename"),
}


@dataclass(frozen=True)
class Layout:
    """Everything that is chosen at `up`. It is saved, so that other processes can open the testbed."""

    scratch: str
    nodes: int
    gpus_per_node: int
    cpu_nodes: int
    ports: Mapping[str, int]  # by daemon
    client_env: Mapping[str, str]
    daemon_env: Mapping[str, str]
    plugin_dir: str | None
    loopback_only: bool
    networked: bool = False  # each daemon is on a host of its own, which has that daemon's name

    @property
    def home(self) -> Path:
        """The cluster's folder, by a path that is safe to write into Slurm's files."""
        return Path(self.scratch) / "home"

    def host(self, daemon: str) -> str:
        return daemon if self.networked else "localhost"

    def address(self, daemon: str) -> str:
        return daemon if self.networked else "127.0.0.1"

    def save(self, path: Path) -> None:
        write_private(path, json.dumps(asdict(self), indent=2))

    @classmethod
    def load(cls, path: Path) -> "Layout":
        return cls(**json.loads(path.read_text()))


def user_name() -> str:
    return pwd.getpwuid(os.geteuid()).pw_name


def node_names(nodes: int, cpu_nodes: int) -> list[str]:
    return [f"gpu{n + 1}" for n in range(nodes)] + [f"cpu{n + 1}" for n in range(cpu_nodes)]


def account_commands() -> list[tuple[str, ...]]:
    """What sacctmgr has to add to an empty database, in order."""
    children = {parent: [name for name in ACCOUNTS if name.startswith(f"{parent}-")] for parent in PARENTS}
    return [
        ("cluster", CLUSTER),
        ("account", ",".join(PARENTS)),
        *(("account", ",".join(names), f"parent={parent}") for parent, names in children.items()),
        ("user", user_name(), f"account={','.join(ACCOUNTS)}"),
    ]


def check_sizes(**sizes: int) -> None:
    for name, value in sizes.items():
        allowed = SIZES[name]
        if value not in allowed:
            raise InputError(f"{name} is {value}; give a whole number from {allowed[0]} to {allowed[-1]}")


def check_overrides(extra_conf: Mapping[str, str]) -> None:
    for key, value in extra_conf.items():
        if key.startswith(_NODE) and not _NODE_TRAITS.fullmatch(value):
            raise InputError(
                f"slurm.conf override {key!r}: {value!r}: give Features, Weight, RealMemory or TmpDisk"
            )
        if (
            not re.fullmatch(r"[A-Za-z]\w*|((?i:PartitionName)|NodeName)=[\w-]+", key)
            or not str(value).isprintable()
        ):
            raise InputError(f"slurm.conf override {key!r}: {value!r}: give a setting's name and one line")
        if key.lower() in _FIXED:
            raise InputError(f"slurm.conf override {key!r}: the testbed sets this itself; leave it out")


def override(conf: str, extra_conf: Mapping[str, str]) -> str:
    """Replaces or adds settings. An empty value removes one. `PartitionName=X` names X's whole line,
    and what is given for `NodeName=X` is added to that node's."""
    check_overrides(extra_conf)
    for key in (key for key in extra_conf if key.startswith(_NODE)):
        conf, found = re.subn(f"(?m)^{key} .*", rf"\g<0> {extra_conf[key]}", conf)
        if not found:
            raise InputError(f"slurm.conf override {key!r}: the testbed has no such node")
    extra_conf = {key: value for key, value in extra_conf.items() if not key.startswith(_NODE)}
    starts = tuple(f"{key}{_joint(key)}".lower() for key in extra_conf)
    kept = [line for line in conf.splitlines() if not line.lower().startswith(starts)]
    added = [f"{key}{_joint(key)}{value}" for key, value in extra_conf.items() if value != ""]
    return "\n".join([*kept, *added]) + "\n"


def _joint(key: str) -> str:
    return " " if "=" in key else "="


def render(name: str, layout: Layout, **more: str) -> str:
    """Fills in a template from slurm-conf/testbed. Slurm's user is this one, unless `more` names it."""
    template = Template((shipped("slurm-conf") / "testbed" / name).read_text())
    return template.substitute(
        {"user": user_name(), **more},
        cluster=CLUSTER,
        home=layout.home,
        scratch=layout.scratch,
        slurmctld_host=f"{layout.host('slurmctld')}({layout.address('slurmctld')})",
        slurmdbd_host=layout.host("slurmdbd"),
        slurmdbd_address=layout.address("slurmdbd"),
        mariadb_host=layout.host("mariadb"),
        mariadb_clients="%" if layout.networked else "localhost",
        mariadb_network="skip-name-resolve" if layout.networked else "skip-networking",
        slurmctld_port=layout.ports["slurmctld"],
        slurmdbd_port=layout.ports["slurmdbd"],
        plugins=f"PluginDir={layout.plugin_dir}" if layout.plugin_dir else "",
        binding="CommunicationParameters=NoInAddrAny,NoCtldInAddrAny" if layout.loopback_only else "",
        jwt=_JWT.format(layout.home) if "slurmrestd" in layout.ports else "",
        gpu_nodes=f"gpu[1-{layout.nodes}]",
        gpu_files=f"gpu[0-{layout.gpus_per_node - 1}]" if layout.gpus_per_node > 1 else "gpu0",
        nodes="\n".join(_node_line(node, layout) for node in node_names(layout.nodes, layout.cpu_nodes)),
        cpu_partition=f"PartitionName=cpu Nodes=cpu[1-{layout.cpu_nodes}]" if layout.cpu_nodes else "",
    )


def _node_line(node: str, layout: Layout) -> str:
    line = f"NodeName={node} NodeAddr={layout.address(node)} Port={layout.ports[node]}"
    if node.startswith("cpu"):
        return f"{line} CPUs=4"
    return f"{line} CPUs={_CPUS_PER_GPU * layout.gpus_per_node} Gres=gpu:{layout.gpus_per_node}"

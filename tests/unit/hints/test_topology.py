"""topology.conf and tables of nodes."""

import pytest

from fairsteer.advisers.hints.placing.topology import read_topology
from fairsteer.errors import InputError

CONF = """# two zones
SwitchName=r1 Nodes=gpu[1-2] LinkSpeed=100
switchname=R2 nodes=gpu3,\\
cpu1  # the rest
SwitchName=east Switches=r[1-2]
SwitchName=top Switches=east
"""


def read(tmp_path, *texts, encoding="utf-8"):
    paths = [tmp_path / f"file{number}" for number in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_bytes(text.encode(encoding))
    return read_topology(paths)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_switches_are_racks_zones_and_regions(tmp_path, encoding, ending):
    facts = read(tmp_path, CONF.replace("\n", ending), encoding=encoding)
    assert facts["cpu1"] == {"rack": "r2", "zone": "east", "region": "top"}
    assert {node: each["rack"] for node, each in facts.items()} == {
        "gpu1": "r1",
        "gpu2": "r1",
        "gpu3": "r2",
        "cpu1": "r2",
    }


def test_a_table_adds_to_the_file_before_it(tmp_path):
    table = "Node;Zone;GPU type;Memory (GB);Network;SSD;Serial\n"
    table += "GPU[1,3];Hall B;A100;1,5 TB;IB;yes;x7\ncpu1;;;;;no;\nTotal;;;9;;;\n"
    facts = read(tmp_path, CONF, table)
    assert facts["gpu3"] == {
        "rack": "r2",
        "zone": "hall-b",
        "region": "top",
        "gpu_types": {"a100"},
        "memory": 1536,
        "network_type": {"infiniband"},
        "ssd": True,
    }
    assert facts["cpu1"]["zone"] == "east" and "total" not in facts


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (CONF + "SwitchName=r3\n", "line 7: switch r3 has nothing below it"),
        (CONF + "Include more.conf\n", "line 7: cannot use 'Include more.conf'"),
        ("SwitchName=a Nodes=n[1-\n", r"line 1: cannot use 'n\[1-'"),
        ("SwitchName=a Nodes=n[1-999999999]\n", "at most 100,000"),
        ("nodes,rack\nn[1-2],a\nn2,b\n", "line 3, column 2: an earlier row gives n2 another rack"),
        ("nodes,ssd\nn1,maybe\n", "line 2, column 2: cannot use 'maybe' for ssd: write yes or no"),
        ("nodes,memory\nn1,1.024\n", "no thousands separator"),
        ("nodes,rack\nn[1,2],a\n", "line 2: it has more cells than the header"),
        ("nodes,rack,zoen\nn1,a,b\n", "did you mean 'zone'"),
        ("nodes,rack\n<b>n1</b>,a\n", "write names as Slurm does"),
        ("a,b\n1,2\n", "no header with the column `nodes`"),
        ("nodes,rack\n", "no row below the header"),
    ],
)
def test_a_fault_names_its_place(tmp_path, text, said):
    with pytest.raises(InputError, match=said):
        read(tmp_path, text)

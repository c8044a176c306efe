"""Names and requests, from each kind of file."""

import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairsteer.importers.files import read_tables
from fairsteer.importers.notes import Reading
from fairsteer.importers.requests import Requests, parse_memory
from fairsteer.model.jobtable import JobTable
from fairsteer.model.requests import MOST_WORDS, aligned, words_of

T = 1_767_571_200


def read(tmp_path, text):
    """Asking for requests changes no record."""
    (path := tmp_path / "jobs").write_text(text)
    requests = Requests()
    jobs = JobTable.joined(read_tables([path], Reading(requests=requests)))
    assert jobs == JobTable.joined(read_tables([path], Reading()))
    rows = aligned(requests.table(), jobs).to_pylist()
    return [(r["words"], *(None if math.isnan(r[k]) else r[k] for k in ("memory", "cpus"))) for r in rows]


@pytest.mark.parametrize(
    ("text", "gigabytes"),
    [
        ("64G", 64),
        ("512", 0.5),
        ("1,5 GiB", 1.5),
        ("4gb", 4),
        ("1T", 1024),
        ("1073741824b", 1),
        ("1Gc", 8),
        ("1024Mn", 2),
        ("2147484672Mn", 8),
    ],
)
def test_memory(text, gigabytes):
    assert parse_memory(text, cpus=8, nodes=2) == gigabytes


@given(st.text(max_size=300) | st.from_regex(r"[0-9.,]{1,30}[kKGb ]{0,2}[nc]?", fullmatch=True))
def test_any_text_is_read_or_unknown(text):
    assert math.isnan(memory := parse_memory(text)) or 0 <= memory < math.inf
    assert len(words_of(text).split()) <= MOST_WORDS


def test_words_leave_out_numbers_and_case():
    assert words_of("trainResNet_17.sh") == words_of("TRAIN-res-net 3 sh") != words_of("train") != ""
    assert (words_of("12_x"), len(words_of("größe 测试").split())) == ("", 2)


@pytest.mark.parametrize("count", [3, 80], ids=["row by row", "as columns"])
def test_tables(tmp_path, count):
    names = [("alpha", "beta", "gamma")[n % 3] for n in range(count)]
    rows = [f"{n},a,{T},5,1,{name},{'lots' if n == 1 else '2G'}\n" for n, name in enumerate(names)]
    found = read(tmp_path, "job_id,account,submit,runtime,gpus,name,memory\n" + "".join(rows))
    assert found == [(words_of(name), None if n == 1 else 2, None) for n, name in enumerate(names)]
    rows = [
        f"{n}{step}|{'batch' if step else name}|a|{T}|{T}|{T + 5}|cpu=8|cpu=2,mem=4G\n"
        for n, name in enumerate(names)
        for step in ("", ".batch")
    ]
    rows[2] = rows[2].replace("beta", "be|ta")
    found = read(tmp_path, "JobID|JobName|Account|Submit|Start|End|AllocTRES|ReqTRES\n" + "".join(rows))
    assert found == [("" if n == 1 else words_of(name), 4, 2) for n, name in enumerate(names)]


def test_pbs_and_json(tmp_path):
    line = f"user=u jobname=relax_3 ctime={T} start={T} end={T + 5} Resource_List.mem=4gb Exit_status=0"
    assert read(tmp_path, f"01/05/2026 00:00:05;E;1.pbs;{line}\n") == [(words_of("relax"), 4, None)]
    tres = {"requested": [{"type": "cpu", "count": 2}, {"type": "mem", "count": 1024}]}
    jobs = [
        {"job_id": 1, "name": "relax", "time": {"submission": T}, "tres": tres},
        {"job_id": 2, "name": ["odd"], "time": {"submission": T}},
    ]
    assert read(tmp_path, json.dumps({"jobs": jobs})) == [(words_of("relax"), 1, 2), ("", None, None)]

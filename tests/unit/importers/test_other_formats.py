"""What Slurm JSON, PBS logs and SWF have in common: recognition, saved forms, and input that is damaged."""

import gzip
import json
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairsteer.errors import InputError
from fairsteer.importers import lines, pbs, slurm_json, swf
from fairsteer.importers.files import read_tables
from fairsteer.importers.notes import Notes, Reading
from fairsteer.model.jobtable import JobTable
from support.formats import T0, json_job, pbs_line, read, swf_line

CHUNKS = "exec_host=a/0*2+b/1-2 exec_vnode=(a:ngpus=1) Resource_List.select=2:ngpus=1 array_indices=1-4:2"
QUEUED = {"job_id": 3, "submit_time": T0, "start_time": T0, "job_state": "RUNNING", "nodes": "g01"}
QUEUED |= {"gres_detail": ["gpu:2(IDX:0-1)"], "tres_per_job": "gpu:2", "array_task_string": "1-4"}
ITEMS = [json_job(1, user="zoë"), json_job(2, array={"task": "0x3"}, time={"start": 0}), QUEUED]
SAMPLES = {
    slurm_json: json.dumps({"jobs": ITEMS, "last_update": T0, "errors": []}, indent=1, ensure_ascii=False),
    pbs: pbs_line("Q", 0, "9[].h", more=CHUNKS)
    + pbs_line("S", 1, more="Resource_List.nodes=2:ppn=2:gpus=1 exec_gpus=a-gpu/0")
    + pbs_line("R", 2, text="")
    + pbs_line("E", 4, start=3, more=f"user=zoë {CHUNKS} resources_used.walltime=01:00:00")
    + pbs_line("D", 5, "9[].h", "requestor=ann"),
    swf: f"; Computer: zoë\n; UnixStartTime: {T0}\n; TimeZoneString: Europe/Paris\n"
    + "; StartTime: Mon Mar  2 08:00:00 CET 2026\n"
    + swf_line(1)
    + swf_line(2, status=2)
    + swf_line(2, -1, status=3),
}
FORMS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "latin-1": lambda text: text.encode("latin-1"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "blank rows": lambda text: ("\n" + text.replace("\n", "\n \n")).encode(),
    "title": lambda text: f"2026 usage, by account\n[Exported 03/02/2026]\n\n{text}".encode(),
    "prompt": lambda text: f"[ann@login ~]$ cat jobs | tr -d x\n{text}\n[ann@login ~]$ ".encode(),
    "fence": lambda text: f"```\n{text}\n```\n".encode(),
}
ODD = [
    "",
    "\0",
    "\\ud800",
    "\\u0000",
    "9" * 30,
    "1e400",
    "-1",
    "0",
    "NaN",
    "²",
    "٣",
    "null",
    "[]",
    "{}",
    "\n",
]
ODD += [*"\"'\\;:=+-*/[]{}, .%#", "[" * 2000, "9" * 5000]
each_format = pytest.mark.parametrize("module", SAMPLES, ids=lambda module: module.NAME)


@each_format
@pytest.mark.parametrize("form", FORMS)
def test_saved_forms_read_the_same(module, form, tmp_path):
    path, reading = tmp_path / "jobs", Reading(notes=Notes(strict=True))
    path.write_bytes(FORMS[form](SAMPLES[module]))
    jobs = list(JobTable.joined(read_tables([path], reading)))
    assert len(jobs) == 3
    assert jobs == read(module, SAMPLES[module])
    assert list(reading.notes.formats.values()) == [module.NAME]


@each_format
def test_a_format_claims_only_its_own_files(module):
    assert [other for other in SAMPLES if module.recognises(SAMPLES[other])] == [module]


@each_format
@pytest.mark.parametrize(
    "top",
    [
        "JobID|Account|Start|End|JobName\n7|astro|1772434800|1772438400|",
        "7|astro|1772434800|1772438400|x\n",
        "JobName|JobID|Account|Start\n",
        "JobID;Account;Start;JobName\n7;astro;1772434800;x\n",
        "JobID   JobName\n------- -------\n7       x\n",
    ],
)
def test_a_job_name_cannot_change_the_format(module, top):
    assert not module.recognises(top + SAMPLES[module])


def test_a_job_name_in_the_first_column_is_not_pbs():
    assert not pbs.recognises("03/02/2026 09:00:00;E;1.h;|7|astro|1772434800|1772438400|cpu=1\n")


def test_a_comment_above_a_table_is_not_swf():
    assert not swf.recognises("; Computer: heron\nJobID|Account|Start\n7|astro|1772434800\n")


def test_a_byte_that_is_not_utf8_stops_no_json():
    text = json.dumps({"jobs": [json_job(user="zo?")]}).replace("?", "\\xeb")
    assert read(slurm_json, text)[0].user == "zo\\xeb"


@pytest.mark.parametrize("module", [pbs, swf])
def test_an_endless_line_is_refused(module):
    with pytest.raises(InputError, match="line 1: the line is longer"):
        read(module, "1" * (lines.MAX_LINE + 1))


@pytest.mark.timeout(60)
@each_format
@pytest.mark.parametrize("unit", [' a="x', " a='x", " account=x", " ", "\n", "[ ", "1 ", '{"', "+:(", "1,"])
def test_long_repeats_do_not_hang(module, unit):
    module.recognises((unit * 65536)[:65536])
    check(module, SAMPLES[module].rstrip() + unit * 100_000)
    check(pbs, pbs_line("Q", 0, "9[].h", more=f"array_indices={unit * 100_000}x"))


def check(module, text):
    try:
        jobs = read(module, text)
    except InputError as error:
        str(error).encode()
        return
    assert list(JobTable.of(jobs)) == jobs
    for job in jobs:
        for value in (*job, *job.size):
            if isinstance(value, str):
                assert b"\0" not in value.encode()
            elif isinstance(value, int | float):
                assert math.isfinite(value) and 0 <= value < 2**63


@each_format
@settings(max_examples=400)
@given(st.lists(st.tuples(st.integers(0, 9999), st.integers(0, 10), st.sampled_from(ODD)), max_size=4))
def test_damaged_text(module, edits):
    text = SAMPLES[module]
    for place, length, new in edits:
        place %= len(text)
        text = text[:place] + new + text[place + length :]
    module.recognises(text)
    check(module, text)


def variations(value, new):
    """`value` with each of its parts in turn replaced by `new`."""
    yield new
    if isinstance(value, dict):
        yield from (value | {key: part} for key in value for part in variations(value[key], new))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from ([*value[:index], part, *value[index + 1 :]] for part in variations(item, new))


@pytest.mark.parametrize(
    "new",
    [None, True, -7, 2**64, 1.5, math.inf, math.nan, "", "\0", "\ud800", [], [[]], {}, {"set": 1}],
    ids=ascii,
)
def test_any_value_in_any_field_of_the_json(new):
    for reply in variations(json.loads(SAMPLES[slurm_json]), new):
        check(slurm_json, json.dumps(reply))

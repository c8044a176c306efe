"""qstat's JSON, valid or not. The two files are what those releases' qstat printed for a real server."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairsteer.errors import SchedulerError
from fairsteer.schedulers.pbs.queue import listing, read_jobs
from fairsteer.schedulers.pbs.replies import objects

NOW = 1_800_000_000


def printed(release):
    return (Path(__file__).parent / f"qstat-{release}.txt").read_bytes().decode(errors="replace")


@pytest.mark.parametrize("release", ["20.0.1", "23.06.06"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_what_a_release_prints_for_odd_variables_is_no_json_and_is_read(release, line_end):
    with pytest.raises(ValueError):
        json.loads(printed(release), strict=False)
    jobs = dict(objects(printed(release).replace("\n", line_end), "qstat"))
    seen = [each.queued for each in listing(jobs, {"workq"}, NOW)]
    assert [(j.account, j.project, j.group, j.size.gpus, j.tasks, j.standing, j.timelimit) for j in seen] == [
        ("mat", "mat", "bin", 4, 1, "running", 7200),
        ("0123", "12.50", "daemon", 2, 1, "blocked", None),
        ('say "hi"\\', "", "sys", 1, 5, "blocked", None),
    ]
    assert not any("Variable" in name for job in jobs.values() for name in job)


names = st.text("abcXYZ_09", min_size=1, max_size=5)
values = st.text(max_size=8) | st.integers(-5, 10**12)
attributes = st.dictionaries(names, values | st.dictionaries(names, values, max_size=3), max_size=4)


@given(st.dictionaries(names, attributes, max_size=3), st.sampled_from([None, 2, 4, "\t"]), st.booleans())
def test_any_layout_of_valid_json_reads_the_same(jobs, indent, ascii_only):
    expected = {name: {} for name in jobs}
    for name, job in jobs.items():
        for key, value in job.items():
            inner = {f"{key}.{k}": v for k, v in value.items()} if isinstance(value, dict) else {key: value}
            expected[name] |= {k: str(v) for k, v in inner.items()}
    reply = json.dumps({"pbs_server": "x", "Jobs": jobs}, indent=indent, ensure_ascii=ascii_only)
    assert dict(objects(reply, "qstat")) == expected


@pytest.mark.parametrize("reply", ["", "Job id  Name", printed("20.0.1")[:2000], "[1]", "[" * 100_000])
def test_an_answer_that_is_cut_short_is_no_shorter_queue(reply):
    with pytest.raises(SchedulerError, match="cut short or is no JSON"):
        list(objects(reply, "qstat"))


def test_a_variable_that_imitates_jobs_adds_none_and_hides_none():
    def job(name, gpus, variable="A"):
        lines = ['"job_state":"Q",', '"Resource_List":{', f'    "ngpus":{gpus}', "},", '"Variable_List":{']
        inside = "".join(f"\n            {line}" for line in [*lines, f'    "{variable}":1', "}"])
        return f'\n        "{name}":{{{inside}\n        }},'

    real = {
        "1.s": job("1.s", 1, 'A":1\n            }\n        },' + job("2.s", 99) + job("7.s", 99)),
        "2.s": job("2.s", 2),
    }

    def ask(*argv, harmless=""):
        asked = [name for name in real if name in argv] or real
        return (
            "1.s 2.s"
            if argv == ("qselect",)
            else '{\n    "Jobs":{' + "".join(map(real.get, asked)) + "\n    }\n}"
        )

    jobs = read_jobs(SimpleNamespace(ask=ask))
    assert {name: found["Resource_List.ngpus"] for name, found in jobs.items()} == {"1.s": "1", "2.s": "2"}

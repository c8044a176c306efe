"""Files that would give a wrong figure without a word, or a message that misleads."""

import json
from zoneinfo import ZoneInfo

import pytest

from fairsteer.errors import InputError
from fairsteer.importers.files import read_tables
from fairsteer.importers.notes import Notes, Reading
from support.dumps import read_dump
from support.formats import HOUR, T0, json_job, pbs_line

ROW = {"JobID": "3_4", "Account": "astro", "Submit": T0, "Start": T0, "End": T0 + HOUR, "AllocTRES": "node=1"}


def dump(count=1, **changes):
    """None takes a column away."""
    row = {name: str(cell) for name, cell in (ROW | changes).items() if cell is not None}
    return "|".join(row) + "\n" + ("|".join(row.values()) + "\n") * count


def together(folder, *contents):
    paths = [folder / f"day{index}" for index in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        path.write_text(content)
    notes = Notes(strict=True)
    jobs = [job for table in read_tables(paths, Reading(ZoneInfo("UTC"), notes)) for job in table]
    return jobs, " ".join(notes.warnings)


@pytest.mark.parametrize(
    ("other", "column"),
    [
        (dump(JobIDRaw=7), "JobIDRaw"),
        (dump(Cluster="heron"), "Cluster"),
        (dump(Submit=None), "Submit"),
        (json.dumps({"jobs": [json_job()]}), "Cluster or JobIDRaw"),
    ],
)
def test_dumps_whose_overlap_would_count_twice(tmp_path, other, column):
    assert f"day0 has {column}, so a job that is in both may count" in together(tmp_path, dump(), other)[1]


def test_joined_dumps_whose_overlap_would_count_twice(tmp_path):
    assert "Only one of its dumps has JobIDRaw" in together(tmp_path, dump() + dump(JobIDRaw=7))[1]


def test_files_that_agree_on_keys_or_cannot_overlap(tmp_path):
    assert together(tmp_path, dump(), dump(User="ann"), pbs_line("E", 1, start=0))[1] == ""
    assert together(tmp_path, dump(Cluster="h", JobIDRaw=7), json.dumps({"jobs": [json_job()]}))[1] == ""


def test_a_day_on_which_nothing_happened(tmp_path):
    jobs, warnings = together(tmp_path, "", pbs_line("E", 1, start=0), "\n")
    assert [job.elapsed for job in jobs] == [HOUR]
    assert all(part in warnings for part in ("day0", "day2", "Passed over 2 empty files"))
    with pytest.raises(InputError, match="the file is empty"):
        together(tmp_path, "", "")


def test_a_dump_that_failed():
    with pytest.raises(InputError, match="an error from sacct: 'Problem talking to the database'"):
        read_dump("sacct: error: Problem talking to the database\n")


@pytest.mark.parametrize("gap", [" ", "    "])
def test_a_header_with_only_spaces(gap):
    with pytest.raises(InputError, match="line 1: only spaces divide the header"):
        read_dump(dump().replace("|", gap))


def test_the_advice_for_spaces_works():
    assert read_dump(dump().replace("|", " "), delimiter=" ") == read_dump(dump())


@pytest.mark.parametrize("prompt", ["[me@login ~]$ ", "$ \n", "(base) me@login:~$ exit\n"])
def test_a_prompt_below_fixed_width_output(prompt):
    rows = (ROW, ["-" * 30] * len(ROW), ROW.values())
    text = "".join("".join(f"{cell:>30} " for cell in row) + "\n" for row in rows)
    assert read_dump(text + prompt) == read_dump(dump())


@pytest.mark.parametrize(("nodes", "gpus", "words"), [(None, 2, "counts too few"), (3, 6, "would be exact")])
def test_reqgres_needs_the_nodes(nodes, gpus, words):
    notes = Notes()
    (job,) = read_dump(dump(AllocTRES=None, ReqGRES="gpu:2", NNodes=nodes), notes)
    assert job.size.gpus == gpus
    assert words in notes.warnings[0]


@pytest.mark.parametrize("count", [1, 60])
@pytest.mark.parametrize(
    ("end", "elapsed", "warned"),
    [("02:30", None, True), ("02:30", "02:30:00", False), ("04:00", None, False)],
)
def test_the_repeated_hour_needs_elapsed(count, end, elapsed, warned):
    notes, start = Notes(), "2026-10-25T01:00:00"
    text = dump(count, Submit=start, Start=start, End=f"2026-10-25T{end}:00", Elapsed=elapsed)
    read_dump(text, notes, "Europe/Berlin")
    assert ["the clocks repeat" in warning for warning in notes.warnings] == [True] * warned


@pytest.mark.parametrize("stamp", ["Mon Mar  2 07:00:00 2026", "Mon Mar 02 07:00:00 UTC 2026"])
def test_times_as_date_prints_them(stamp):
    assert read_dump(dump(Start=stamp)) == read_dump(dump())


def test_a_pbs_log_cut_within_the_walltime():
    whole = pbs_line("E", 12, start=0, more="resources_used.walltime=11:59:58")
    assert read_dump(whole.rstrip())[0].elapsed == 12 * HOUR - 2
    for lost in (3, 4, 6, 7):
        with pytest.raises(InputError, match="seems cut short"):
            read_dump(whole.rstrip()[:-lost])
    assert read_dump(pbs_line("E", 0.01, start=0, more="resources_used.walltime=35"))[0].elapsed == 35


@pytest.mark.parametrize(
    ("resource", "gpus", "warned"),
    [
        ("resource_assigned.ngpus=3", 3, False),
        ("resource_assigned.ngpus=3 Resource_List.ngpus=2", 2, False),
        ("Resource_List.gres=gpu:2", 0, True),
        ("Resource_List.gres=matlab:2", 0, False),
    ],
)
def test_pbs_gpus_in_other_places(resource, gpus, warned):
    notes = Notes()
    (job,) = read_dump(pbs_line("E", 1, text=f"ctime={T0} start={T0} end={T0 + HOUR} {resource}"), notes)
    assert (job.size.gpus, len(notes.warnings)) == (gpus, warned)

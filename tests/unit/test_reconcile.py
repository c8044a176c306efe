"""`reconcile` on a dump and a saved report."""

import contextlib
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairsteer.errors import InputError
from fairsteer.model.times import parse_date, to_epoch
from fairsteer.schedulers.slurm.sreport import charges
from fairsteer.schedulers.slurm.sreport_text import parse_sreport
from fairsteer.service.reconciling import Reconciler
from fairsteer.service.sources import Sources
from support import cli

UTC = ZoneInfo("UTC")
DUMP = """\
JobIDRaw|Cluster|Account|Submit|Start|End|Elapsed|Timelimit|State|AllocTRES
1|heron|bio|2026-03-01T20:00:00|2026-03-01T22:00:00|2026-03-02T02:00:00|04:00:00|12:00:00|FAILED|gres/gpu=2
2|heron|bio-lab|2026-03-02T01:00:00|2026-03-02T01:00:00|2026-03-02T11:00:00|10:00:00|12:00:00|FAILED|gres/gpu=1
3|egret|bio|2026-03-02T01:00:00|2026-03-02T01:00:00|2026-03-02T02:00:00|01:00:00|12:00:00|FAILED|gres/gpu=8
4|heron|bio|2026-03-01T01:00:00|2026-03-01T01:00:00|2026-03-01T02:00:00|01:00:00|12:00:00|FAILED|gres/gpu=1
5|heron|bio|2026-03-04T01:00:00|2026-03-04T01:00:00|2026-03-04T02:00:00|01:00:00|12:00:00|FAILED|gres/gpu=1
"""
HEAD = """\
--------------------------------------------------------------------------------
Cluster/Account/User Utilization 2026-03-02T00:00:00 - 2026-03-02T23:59:59 (86400 secs)
Usage reported in TRES Minutes
--------------------------------------------------------------------------------
"""
NAMES = "Cluster|Account|Login|Proper Name|TRES Name|Used\n"
PARSABLE = f"""{HEAD}{NAMES}\
heron|root|||gres/gpu|840
heron|bio|||gres/gpu|840
heron|bio|ann|Ann|gres/gpu|240
heron|bio-lab|||gres/gpu|600
heron|bio-lab|jo|Jo|gres/gpu|600
"""
FIXED = f"""{HEAD}\
  Cluster         Account     Login     Proper Name      TRES Name     Used
--------- --------------- --------- --------------- -------------- --------
    heron            root                                 gres/gpu      840
    heron             bio                                 gres/gpu      840
    heron             bio       ann Ånn Jönsdott+       gres/gpu      240
    heron         bio-lab                                 gres/gpu      600
    heron         bio-lab joachim-+ Joachim von Be+       gres/gpu      600
""".replace("\n", " \n")


@pytest.fixture
def files(tmp_path):
    def write(report=PARSABLE, dump=DUMP, encoding="utf-8"):
        (tmp_path / "dump").write_text(dump)
        (tmp_path / "report").write_text(report, encoding)
        return "reconcile", tmp_path / "dump", "--sreport", tmp_path / "report"

    return write


def figures(result):
    return {row["name"]: (row["hours"], row["sreport_hours"]) for row in result["rows"]}


def causes(result):
    return {r["name"]: [cause["kind"] for cause in r["causes"]] for r in result["rows"] if not r["agrees"]}


@pytest.mark.parametrize(
    ("report", "encoding"),
    [
        (PARSABLE, "utf-8"),
        (FIXED, "utf-8"),
        (FIXED.replace(" \n", "\r\n"), "latin-1"),
        (f"ann@login:~$ sreport -P\n{PARSABLE}\nann@login:~$ ", "utf-16"),
        (PARSABLE.replace("|", ";").replace("Ann", '"Ann; PhD"').upper(), "utf-8-sig"),
        (PARSABLE.replace("|", ",").replace("\n", ",,\n"), "utf-8"),
        (PARSABLE.replace("Minutes", "Seconds").replace("600", "36,000").replace("240", "14.400"), "utf-8"),
    ],
)
def test_each_account_s_own_hours_on_that_cluster_and_day_are_compared(files, report, encoding):
    result = cli.data(*files(report, encoding=encoding))
    assert figures(result) == {"bio": (4, 4), "bio-lab": (10, 10)}
    assert (result["cluster"], result["to"], result["agrees"]) == ("heron", "2026-03-03T00:00:00+00:00", True)


def test_a_difference_is_judged_by_the_tolerance_and_sreport_s_rounding(files):
    command = files(PARSABLE.replace("600", "606"))
    assert causes(cli.data(*command, code=1)) == {"bio-lab": []}
    shown = " ".join(cli.text(*command, code=1).split())
    assert "bio-lab 10.0000 10.1000 -0.1000 differs" in shown
    assert "bio-lab: the records show no cause" in shown
    assert cli.data(*command, "--tolerance", "1%")["agrees"]
    assert not cli.data(*command, "--tolerance", "0.9%", code=1)["agrees"]
    assert cli.data(*files(dump=DUMP.replace("|10:00:00|", "|10:00:30|")), "--tolerance", "0")["agrees"]
    cli.text(*files(dump=DUMP.replace("|10:00:00|", "|10:00:31|")), "--tolerance", "0", code=1)


@pytest.mark.parametrize(
    ("times", "minutes", "expected"),
    [
        ("2026-03-02T01:00:00|Unknown|2-00:00:00|01:00:00|RUNNING", 23 * 60, ["runaway"]),
        ("2026-03-02T20:00:00|2026-03-03T04:00:00|04:00:00|1-00:00:00|COMPLETED", 240, ["suspension"]),
        ("2026-03-02T20:00:00|2026-03-03T04:00:00|07:59:00|1-00:00:00|COMPLETED", 60, []),
        ("2026-03-02T01:00:00|Unknown|2-00:00:00|01:00:00|RUNNING", 30, []),
    ],
)
def test_a_cause_is_named_only_if_it_can_explain_the_difference(files, times, minutes, expected):
    dump = f"{DUMP}9|heron|chem|2026-03-02T00:00:00|{times}|gres/gpu=1\n"
    report = f"{PARSABLE}heron|chem|||gres/gpu|{minutes}\nheron|chem|al||gres/gpu|{minutes}\n"
    assert causes(cli.data(*files(report, dump), code=1)) == {"chem": expected}


@pytest.mark.parametrize(("dropped", "cause"), [("5|", "not-read"), (("1|", "4|"), "before-records")])
def test_records_that_do_not_cover_the_range_are_named(files, dropped, cause):
    dump = "".join(line for line in DUMP.splitlines(True) if not line.startswith(dropped))
    assert causes(cli.data(*files(PARSABLE.replace("240", "300"), dump), code=1)) == {"bio": [cause]}


@pytest.mark.parametrize(("day", "expected"), [("02", []), ("03", ["suspension"])])
def test_suspension_explains_cpu_hours_only_at_an_end_of_the_range(files, day, expected):
    dump = (
        f"{DUMP}9|heron|chem|2026-03-02T00:00:00|2026-03-02T01:00:00|2026-03-{day}T09:00:00|04:00:00||FAILED|"
    )
    report = f"{PARSABLE}heron|chem|al||cpu|400\n".replace("gres/gpu", "cpu")
    command = files(report, f"{dump}cpu=1\n".replace("gres/gpu", "cpu"))
    assert causes(cli.data(*command, "--resource", "cpu", code=1)) == {"chem": expected}


def test_a_job_without_an_eligible_time_is_named(files):
    dump = DUMP.replace("\n", "|2026-03-01T00:00:00\n").replace("TRES|2026-03-01T00:00:00", "TRES|Eligible")
    dump += "9|heron|chem|2026-03-02T01:00:00|2026-03-02T01:00:00|2026-03-02T02:00:00|01:00:00||FAILED|"
    assert causes(cli.data(*files(dump=dump + "gres/gpu=1|Unknown\n"), code=1)) == {
        "chem": ["never-eligible"]
    }


@pytest.mark.parametrize(
    ("zone", "given", "expected"),
    [
        ("UTC", (None, None, "04-01T00:00"), ("03-01T02:00", "03-04T02:00")),
        ("UTC", (None, None, "03-03T09:05"), ("03-01T02:00", "03-03T08:00")),
        ("UTC", (None, "03-20T00:00", "04-01T00:00"), ("03-13T00:00", "03-20T00:00")),
        ("Asia/Kolkata", ("03-02T01:45", "03-02T03:15", "04-01T00:00"), ("03-02T01:00", "03-02T04:00")),
    ],
)
def test_the_range_is_whole_local_hours_that_both_sides_have(files, zone, given, expected):
    def epochs(moments):
        return tuple(text and to_epoch(parse_date(f"2026-{text}"), ZoneInfo(zone)) for text in moments)

    start, end, now = epochs(given)
    reconciler = Reconciler(Sources([files()[1]], zone=ZoneInfo(zone)), "gpu", now)
    assert reconciler.choose_range(start, end) == epochs(expected)
    with pytest.raises(InputError, match="no whole hour"):
        reconciler.choose_range(now, None)


def test_time_charged_to_no_user_is_not_lost_without_the_tree(files):
    result = cli.data(*files(PARSABLE.replace("840", "900")), code=1)
    assert (causes(result), result["difference"]) == ({"(no user)": ["reservation"]}, -1)


def test_a_report_of_some_accounts_is_compared_on_those(files):
    report = HEAD + NAMES + "".join(PARSABLE.splitlines(True)[-2:])
    result = cli.data(*files(report))
    assert figures(result) == {"bio-lab": (10, 10)}
    assert "only some accounts" in result["warnings"][-1]


def test_an_empty_report_agrees_with_nothing(files):
    assert not cli.data(*files(HEAD + NAMES), code=1)["agrees"]
    assert "nothing can be compared" in cli.refusal(*files((HEAD + NAMES).replace("2026", "2025")))


def test_a_store_is_compared_like_its_dump(files, tmp_path):
    _, dump, *report = files()
    cli.text("import", dump, "--store", tmp_path / "s.db")
    result = cli.data("reconcile", *report, "--store", tmp_path / "s.db")
    assert figures(result) == {"bio": (4, 4), "bio-lab": (10, 10)}


@pytest.mark.parametrize(
    ("report", "options", "message"),
    [
        (PARSABLE.removeprefix(HEAD), (), "report: no title"),
        (PARSABLE * 2, (), "line 12: a second report begins"),
        (PARSABLE.replace("TRES Minutes", "Percentage of Total"), (), "line 3: percentages alone"),
        (PARSABLE.replace("Login", "User"), (), "line 5: it has no column Login"),
        (PARSABLE.replace("TRES Name", "Note"), (), "no column `TRES Name`"),
        (PARSABLE.replace("|240", "|2.5"), (), "line 8: cannot use '2.5' in column Used"),
        (PARSABLE[:-14], (), "line 10: 'heron|bio-lab|jo|Jo' does not fit the columns"),
        (PARSABLE, ("--resource", "cpu"), "it counts gres/gpu, not cpu"),
        (PARSABLE, ("--cluster", "egret"), "has no cluster 'egret'; it has heron"),
        (PARSABLE + "egret|root|||gres/gpu|1\n", (), "has clusters heron, egret; add --cluster"),
        (PARSABLE, ("--from", "2026-03-01"), "covers 2026-03-02 to 2026-03-03 UTC"),
        (PARSABLE, ("--tolerance", "5"), "write a percentage"),
        (PARSABLE.replace("03-02", "03-29"), ("--timezone", "Europe/Berlin"), "has 82800 seconds, not 86400"),
        (FIXED.replace("    heron", "heron-gp+"), (), "line 7: sreport cut the cluster's name short"),
        (FIXED.replace("    heron  ", "heron "), (), "does not fit the columns"),
    ],
)
def test_a_report_that_cannot_be_trusted_is_refused(files, report, options, message):
    assert message in cli.refusal(*files(report), *options)


ACCOUNTS = st.recursive(
    st.tuples(st.lists(st.integers(0, 10**7), max_size=3), st.integers(0, 10**5), st.just([])),
    lambda below: st.tuples(
        st.lists(st.integers(0, 10**7), max_size=3), st.integers(0, 10**5), st.lists(below, max_size=3)
    ),
    max_leaves=8,
)


def printed(account, name, depth, own):
    """The lines of a subtree as (indented name, login, seconds)."""
    users, idle, children = account
    own[name] = sum(users) + idle
    below = [printed(child, f"{name}{n}", depth + 1, own) for n, child in enumerate(children)]
    total = own[name] + sum(lines[0][2] for lines in below)
    mine = [(" " * (depth + 1) + name, f"u{n}", used) for n, used in enumerate(users)]
    return [(" " * depth + name, "", total), *mine, *(line for lines in below for line in lines)]


@given(ACCOUNTS, st.sampled_from([("Seconds", 1), ("Minutes", 60), ("Hours", 3600)]))
def test_own_use_is_recovered_from_any_tree_in_any_unit(root, unit):
    own, (word, size) = {}, unit
    lines = printed(([1], 0, [root]), "root", 0, own)
    body = "".join(f"c|{name}|{login}||gres/gpu|{used / size:.0f}\n" for name, login, used in lines)
    found = charges(parse_sreport(HEAD.replace("Minutes", word) + NAMES + body, "f", "gpu", UTC), "c")
    assert found.keys() == own.keys()
    for name, seconds in own.items():
        # Idle time that rounding could explain is taken for rounding.
        hidden = 8 * size if size > 1 and not found[name].userless else 0
        assert -found[name].rounding <= seconds - found[name].seconds <= found[name].rounding + hidden


@given(st.sampled_from([PARSABLE, FIXED, PARSABLE.replace("|", ",")]), st.data())
def test_a_damaged_report_is_read_or_refused(report, data):
    at, lost = data.draw(st.integers(0, len(report))), data.draw(st.integers(0, 90))
    damaged = report[:at] + data.draw(st.text('|,"-+ \n\r\0é9²', max_size=6)) + report[at + lost :]
    with contextlib.suppress(InputError):
        found = charges(parse_sreport(damaged, "f", "gpu", UTC), "heron")
        assert all(name and charge.seconds >= 0 for name, charge in found.items())

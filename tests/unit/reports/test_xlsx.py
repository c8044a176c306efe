"""The workbook, read back with another library than the one that wrote it."""

import io
import zipfile
from dataclasses import replace
from datetime import datetime, timedelta
from xml.etree import ElementTree

import openpyxl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from fairsteer.publish.making import Request
from fairsteer.reports import model as m
from fairsteer.reports.privacy import narrowed
from fairsteer.reports.workbook import report_xlsx, writing
from fairsteer.reports.workbook.parts import Column, Listing, Table
from support import cli
from support.samples import HOSTILE, many, sample_report, write_centre

JANUARY, LATER = "2026-01-05T00:00:00+09:00", "2026-01-19T06:30:00+09:00"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return sample_report(tmp_path_factory.mktemp("centre"), days=20, jobs=300)


@pytest.fixture(scope="module")
def book(report):
    return opened(report_xlsx(report))


def opened(content):
    """Every part of the file must be well-formed, the chart too."""
    with zipfile.ZipFile(io.BytesIO(content)) as parts:
        for name in parts.namelist():
            ElementTree.fromstring(parts.read(name))
    return openpyxl.load_workbook(io.BytesIO(content))


def records(sheet):
    header, *rows = sheet.values
    return [dict(zip(header, row, strict=True)) for row in rows]


def by_label(sheet):
    return {row[0]: row[1:] for row in sheet.values}


def clock(moment):
    return datetime.fromisoformat(moment).replace(tzinfo=None)


def listing_of(texts):
    table = Table([Column("Text", "name")], [(text,) for text in texts])
    return opened(writing.write_workbook([Listing("Texts", "", table)], texts[0], None))


def test_the_summary_has_the_verdict_each_domain_and_a_chart(report, book):
    sheet = book.worksheets[0]
    rows = by_label(sheet)
    assert set(report.verdict) <= set(rows)
    assert rows["Mean distance from target"][0] == pytest.approx(report.summary.mae)
    for d in report.summary.domains:
        assert rows[d.name][:9] == pytest.approx(
            (
                *(d.target_share, d.attainable_share, d.delivered_share, d.demand_gap, d.scheduling_gap),
                *(d.target_hours, d.demand_gap_hours, d.scheduling_gap_hours, d.delivered_hours),
            )
        )
    (chart,) = sheet._charts
    for series, key in zip(chart.series, ("target", "attainable", "delivered"), strict=True):
        cells = [cell for (cell,) in sheet[series.val.numRef.f.partition("!")[2]]]
        assert [cell.value for cell in cells] == [getattr(d, f"{key}_share") for d in report.summary.domains]
        assert {cell.number_format for cell in cells} == {"0.0%"}


def test_periods_are_in_long_form_and_add_up(report, book):
    sheet = book["Periods"]
    rows = {(row["Period start"], row["Domain"]): row for row in records(sheet)}
    for period in report.periods:
        for d in period.domains:
            row = rows[clock(period.start), d.name]
            assert (row["Delivered share"], row["Scheduling gap"]) == (d.delivered_share, d.scheduling_gap)
            assert row["Complete"] == ("yes" if period.complete else "no")
    whole = report.summary.delivered_hours + report.summary.unassigned_hours
    assert report.summary.unassigned_hours > 0
    assert sum(row["Delivered, GPU-hours"] for row in rows.values()) == pytest.approx(whole)
    assert (sheet.freeze_panes, sheet.auto_filter.ref) == ("A2", sheet.dimensions)


def test_the_details_are_the_models(report, book):
    detail, steps = report.details[1], report.course.steps

    def mine(sheet, *titles):
        rows = (row for row in records(book[sheet]) if row["Domain"] == detail.name)
        return [tuple(row[title] for title in titles) for row in rows]

    assert mine("Accounts", "Account", "Part of the domain") == [(a.name, a.share) for a in detail.accounts]
    assert mine("Users", "User", "Delivered, GPU-hours") == [(u.name, u.hours) for u in detail.users]
    assert mine("Domains over time", "Start", "Share of the period so far") == [
        (clock(step.start), share) for step, share in zip(steps, detail.step_shares, strict=True)
    ]
    ((lent, hits, wait),) = mine("Loans and waits", "Lent, GPU-hours", "Cap hits", "Median wait")
    assert (lent, hits) == (detail.lent_hours, detail.cap_hits)
    assert abs(wait - timedelta(seconds=detail.waits.median)) < timedelta(seconds=1)
    assert mine("Outlook", "Heading for") == [(report.outlook.domains[1].heading_share,)]
    assert mine("Targets", "Target share") == [(period.targets[1].share,) for period in report.periods]
    assert [row["V"] for row in records(book["Cluster over time"])] == [step.v for step in steps]


def test_steering_advice_and_revisions_have_their_sheets(report):
    effect = m.Effect(
        "replay", "Replayed.", 0.08, 0.02, [m.DomainEffect("fusion", 0.2, 0.3, 0.25, 0.29, 50, 58)]
    )
    event = m.Event(LATER, "alpha", "pause", "ada", "+upgrade")
    book = opened(
        report_xlsx(
            replace(
                report,
                steering=m.Steering(JANUARY, LATER, 9, 8, {"steady": 7}, {"qos_priority": 3}, 1, [event], 0),
                suggestions=[m.Suggestion("unused_share", "fusion", "Idle.", "Lower.", {"used_share": 0.25})],
                proposal=m.Proposal("Move some.", "@@ -1 +1 @@\n-share: 20\n+share: 30\n", effect),
                revisions=[m.Revision(JANUARY, LATER, LATER, {"fusion": (10.0, 12.5)}, "Late records.")],
                warnings=["a doubt"],
            )
        )
    )
    steering, proposal, later = by_label(book["Steering"]), by_label(book["Proposal"]), clock(LATER)
    assert (steering["pause"], steering["qos_priority"][0]) == ((later, "alpha", "ada", "+upgrade"), 3)
    assert proposal["fusion"] == (0.2, 0.3, 0.25, 0.29, 50, 58)
    assert {"@@ -1 +1 @@", "-share: 20", "+share: 30"} <= set(proposal)
    assert records(book["Suggestions"])[0]["Used share"] == 0.25
    assert [*book["Revisions"].values][1] == (
        clock(JANUARY),
        later,
        later,
        "fusion",
        10,
        12.5,
        "Late records.",
    )
    assert records(book["Warnings"]) == [{"Warning": "a doubt"}]
    assert set(book.sheetnames) - {"About"} <= set(by_label(book["About"]))


def test_hostile_names_stay_text_through_the_command(tmp_path):
    trace, policy = write_centre(tmp_path, HOSTILE, days=10, jobs=150)
    cli.text("report", trace, "--policy", policy, "--no-replay", "--output", tmp_path / "report.xlsx")
    book = opened((tmp_path / "report.xlsx").read_bytes())
    cells = [cell for sheet in book for row in sheet for cell in row if isinstance(cell.value, str)]
    assert set(HOSTILE) <= {cell.value for cell in cells}
    assert any(cell.value.startswith("=cmd|' -c calc'!a0d01") for cell in cells)
    assert {(cell.data_type, cell.quotePrefix, cell.hyperlink) for cell in cells} == {("s", True, None)}


@settings(derandomize=True, max_examples=12, deadline=None)
@given(st.lists(st.text(st.characters(exclude_categories=["C"]), min_size=1), min_size=1))
@example(
    ["_x000D_", "a_x0041_x0042_b", "<r><t>&</r>", "{=1}", "-1", "007", " a ", "a\nb", "https://a.example"]
)
def test_text_comes_back_as_it_was(texts):
    assert [row["Text"] for row in records(listing_of(texts)["Texts"])] == texts


def test_what_a_cell_cannot_hold_is_spelt_out_or_cut():
    odd, long = (
        row["Text"] for row in records(listing_of(["a\0\x1b\r\udc80\uffff", "😀" * 20_000])["Texts"])
    )
    assert odd == r"a\x00\x1b\r\udc80\uffff"
    assert long == "😀" * 16_383 + "…"


def test_rows_past_the_limit_go_on_in_another_sheet(monkeypatch):
    monkeypatch.setattr(writing, "MOST_ROWS", 3)
    sheets = {sheet.title: [row["Text"] for row in records(sheet)] for sheet in listing_of([*"abcde"])}
    assert sheets == {"Texts": ["a", "b"], "Texts 2": ["c", "d"], "Texts 3": ["e"]}


def test_a_narrowed_workbook_names_no_other_domain(report):
    book = opened(report_xlsx(narrowed(report, "fusion")))
    assert {row["Domain"] for row in records(book["Periods"]) + records(book["Accounts"])} == {"fusion"}
    assert not any("chemistry" in str(row) for sheet in book for row in sheet.values)


def test_among_many_domains_those_furthest_from_target_are_charted(tmp_path):
    report = sample_report(tmp_path, many(20), days=3, jobs=200)
    sheet = opened(report_xlsx(report))["Summary"]
    charted = [cell.value for (cell,) in sheet[sheet._charts[0].series[0].cat.strRef.f.partition("!")[2]]]
    gaps = {d.name: abs(d.delivered_share - d.target_share) for d in report.summary.domains}
    assert charted == sorted(gaps, key=gaps.get, reverse=True)[:12]


@pytest.mark.parametrize(
    ("start", "end", "has_periods"), [("2026-01-19", "2026-02-02", True), ("2027-01-19", None, False)]
)
def test_without_hours_there_is_a_verdict_and_no_chart(tmp_path, start, end, has_periods):
    request = Request(datetime.fromisoformat(start), end and datetime.fromisoformat(end), replay=False)
    report = sample_report(tmp_path, request=request, jobs=100, empty=1)
    book = opened(report_xlsx(report))
    assert report.verdict[0] in by_label(book["Summary"])
    assert (book["Summary"]._charts, "Periods" in book) == ([], has_periods)
    for row in records(book["Periods"]) if has_periods else ():
        assert (row["Target share"] > 0, row["Delivered share"], row["Demand gap"]) == (True, None, None)


def test_the_same_report_gives_the_same_bytes(report):
    content = report_xlsx(report)
    assert content == report_xlsx(report)
    assert opened(content).properties.created == clock(report.as_of)
    dates = {part.date_time[0] for part in zipfile.ZipFile(io.BytesIO(content)).infolist()}
    assert dates == {1980}

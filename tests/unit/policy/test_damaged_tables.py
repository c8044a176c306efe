import re
import time
import zipfile
from io import BytesIO

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairsteer.errors import InputError
from fairsteer.policy.targets import compute_targets
from fairsteer.policy.timeline import Decision
from support.ledger import decide
from support.workbooks import SHEET, edited, workbook

ROWS = [["Domain", "Account", "Year", "Amount", "Priority"], ["a", "x", 2025, 1.5, 1], ["b", 7, "FY24", 3, 2]]
CSV = "".join(",".join(map(str, row)) + "\n" for row in ROWS)
BOOK = workbook({"S": [*ROWS, [None, "y", 2025, 4], ["Total", "=A1"]]}, ["A3:A4"], {"B3": "000"})
POLICY = "account_map: table\ninvestment_table: table\ndomains: {a: , b: }"
XDMOD = "xdmod: {hierarchy: table, group_to_hierarchy: table}\ndomains: {a: {share: 1}}"
PIECES = [
    *",;|\t\n\"'#*[]()-$€%. \0<>&/",
    "",
    "a",
    "0",
    "1e999",
    "nan",
    "-1",
    "9" * 400,
    "Total",
    "2024",
    "٣",
]


def load(folder, content, policy=POLICY):
    (folder / "table").write_bytes(content)
    return decide(folder, policy)


def usable_or_refused(folder, content, policy=POLICY):
    try:
        decision = load(folder, content, policy)
    except InputError as error:
        assert str(folder) in str(error)
        return
    term = Decision.from_json(decision.to_json()).term_at(1_770_000_000)
    assert sum(t.share for t in compute_targets(term.policy, term.span).values()) == pytest.approx(1)


def damaged(text, edits):
    words = re.findall(r"\w+|\W", text)
    for place, piece in edits:
        words[place % len(words)] = piece
    return "".join(words).encode()


EDITS = st.lists(st.tuples(st.integers(0, 9999), st.sampled_from(PIECES)), min_size=1, max_size=3)


def test_the_undamaged_tables_are_usable(tmp_path):
    assert load(tmp_path, CSV.encode()).policy_at(0).domains["b"].investment == (3, 0)
    assert load(tmp_path, BOOK).policy_at(0).domains["b"].accounts == ("007", "y")


@settings(max_examples=200)
@given(EDITS)
def test_damaged_csv(tmp_path_factory, edits):
    usable_or_refused(tmp_path_factory.getbasetemp(), damaged(CSV, edits))
    usable_or_refused(tmp_path_factory.getbasetemp(), damaged("a,A\nb,B,a\ng,b\n", edits), XDMOD)


@given(st.sampled_from([SHEET, *zipfile.ZipFile(BytesIO(BOOK)).namelist()]), EDITS)
def test_a_damaged_part_of_a_workbook(tmp_path_factory, part, edits):
    book = edited(BOOK, part, lambda xml: damaged(xml.decode(), edits))
    usable_or_refused(tmp_path_factory.getbasetemp(), book)


@given(st.integers(0, 30), st.sampled_from(PIECES))
def test_an_odd_value_in_a_workbook(tmp_path_factory, place, piece):
    def change(xml):
        values = list(re.finditer(rb"(?<=<[vt]>)[^<]+", xml))
        value = values[place % len(values)]
        return xml[: value.start()] + piece.encode() + xml[value.end() :]

    usable_or_refused(tmp_path_factory.getbasetemp(), edited(BOOK, SHEET, change))


@given(st.integers(0, len(BOOK)), st.integers(0, 9000), st.binary(max_size=4))
def test_a_damaged_archive(tmp_path_factory, place, lost, noise):
    usable_or_refused(tmp_path_factory.getbasetemp(), BOOK[:place] + noise + BOOK[place + lost :])


def stuffed(part, before, stuffing):
    return edited(BOOK, part, lambda xml: xml.replace(before, stuffing + before, 1))


HUGE = {
    "bytes": lambda: b"x" * 10_000_001,
    "rows": lambda: CSV.encode() + b"a,x\n" * 100_001,
    "columns": lambda: CSV.encode() + b"a," * 2_000_000,
    "one field": lambda: CSV.encode() + b"a" * 2_000_000,
    "zip bomb": lambda: stuffed(SHEET, b"</sheetData>", b" " * 60_000_000),
    "elements": lambda: stuffed(SHEET, b"</sheetData>", b"<row/>" * 1_000_000),
    "styles": lambda: stuffed("xl/styles.xml", b"</cellXfs>", b"<xf/>" * 200_000),
    "entities": lambda: stuffed(SHEET, b"<worksheet", b'<!DOCTYPE a [<!ENTITY b "c">]>'),
}


@pytest.mark.parametrize("kind", HUGE)
def test_too_much_is_refused_quickly(tmp_path, kind):
    content = HUGE[kind]()
    began = time.process_time()
    with pytest.raises(InputError, match=r"limit|document type"):
        load(tmp_path, content)
    assert time.process_time() - began < 10


def test_a_merge_or_a_row_at_the_far_end_of_a_sheet_costs_nothing(tmp_path):
    book = stuffed(SHEET, b"</mergeCells>", b'<mergeCell ref="G1:XFD1048576"/>')
    book = edited(book, SHEET, lambda xml: xml.replace(b"</sheetData>", b'<row r="999999999"/></sheetData>'))
    assert load(tmp_path, book).digest == load(tmp_path, BOOK).digest

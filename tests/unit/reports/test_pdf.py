"""The PDF, read back. Most tests hide the system's fonts, so that they see the same on every machine."""

import io
import re
from dataclasses import replace
from datetime import datetime

import pypdf
import pytest
import typst

from fairsteer.publish.making import Request
from fairsteer.reports.pages import document as d
from fairsteer.reports.pages.compose import compose
from fairsteer.reports.pages.pdf import document_pdf, report_pdf
from fairsteer.reports.privacy import narrowed
from fairsteer.reports.wording import rounded
from support import cli
from support.samples import HOSTILE, sample_report, write_centre

NO_SYSTEM_FONTS = typst.Fonts(include_system_fonts=False)
CHINESE, HINDI, RUSSIAN = "材料科学与工程", "भौतिक विज्ञान", "Вычислительная химия"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return sample_report(tmp_path_factory.mktemp("centre"), days=20, jobs=300)


@pytest.fixture(scope="module")
def pdf(report):
    content, warnings = report_pdf(report, NO_SYSTEM_FONTS)
    assert warnings == []
    return opened(content)


def opened(content):
    return pypdf.PdfReader(io.BytesIO(content), strict=True)


def squeezed(text):
    """Where lines break, and where a reader sees a space, is not the point."""
    return re.sub(r"\s", "", text)


def text_of(*pages):
    return squeezed("".join(page.extract_text() for page in pages))


def set_blocks(*blocks, fonts=NO_SYSTEM_FONTS):
    content, warnings = document_pdf(
        d.Document("Title", "", "Foot", [d.Section("", "top", [*blocks])]), fonts
    )
    return opened(content), warnings


def has_empty_box(pdf):
    """A font's glyph 0 is its box. Glyphs are numbered in two bytes."""
    steps = [step for page in pdf.pages for step in page.get_contents().operations]
    drawn = [operands[0] if how == b"TJ" else operands for operands, how in steps if how in (b"TJ", b"Tj")]
    runs = (part.original_bytes for parts in drawn for part in parts if hasattr(part, "original_bytes"))
    return any(run[at : at + 2] == b"\0\0" for run in runs for at in range(0, len(run), 2))


def test_the_first_page_has_the_verdict_and_the_models_figures(report, pdf):
    first = text_of(pdf.pages[0])
    assert all(squeezed(sentence) in first for sentence in report.verdict)
    for one in report.summary.domains:
        assert f"{one.name}{one.target_share:.1%}{one.attainable_share:.1%}{one.delivered_share:.1%}" in first
        assert f"{one.name}{rounded(one.target_hours)}" in first
    for one in report.outlook.domains:
        assert f"{one.name}{one.target_share:.1%}{one.delivered_share:.1%}{one.heading_share:.1%}" in first


def test_every_cell_of_the_document_is_there(report, pdf):
    whole = text_of(*pdf.pages)
    tables = [b for section in compose(report).sections for b in section.blocks if isinstance(b, d.Table)]
    cells = {cell.text for table in tables for row in table.rows for cell in row if isinstance(cell, d.Text)}
    assert len(cells) > 100
    assert [text for text in cells if squeezed(text) not in whole] == []


def test_pages_are_a4_numbered_and_bookmarked(report, pdf):
    document, count = compose(report), len(pdf.pages)
    assert pdf.metadata.title == document.footer
    assert [mark.title for mark in pdf.outline] == [s.title or document.title for s in document.sections]
    for number, page in enumerate(pdf.pages, 1):
        assert (round(page.mediabox.width), round(page.mediabox.height)) == (595, 842)
        assert squeezed(f"{document.footer} Page {number} of {count}") in text_of(page)


def test_a_domains_name_leads_to_its_page(report, pdf):
    def page_of(link):
        goal = link.get_object()["/Dest"]
        goal = pdf.named_destinations[goal].page if isinstance(goal, str) else goal.get_object()[0]
        return pdf.get_page_number(goal.get_object())

    pages = {mark.title: pdf.get_destination_page_number(mark) for mark in pdf.outline}
    names = [domain.name for domain in report.summary.domains]
    assert [*map(page_of, pdf.pages[0]["/Annots"][: len(names)])] == [pages[name] for name in names]


def test_a_first_section_that_is_a_little_long_is_kept_to_one_page(report):
    wordy = replace(report, verdict=[*report.verdict, *["One more sentence."] * 9])
    document = compose(wordy)
    pdf = opened(document_pdf(replace(document, sections=document.sections[:1]), NO_SYSTEM_FONTS)[0])
    assert len(pdf.pages) == 1
    assert text_of(*pdf.pages).count("Onemoresentence.") == 9


def test_the_same_report_gives_the_same_bytes_and_is_dated_by_its_data(report):
    one = narrowed(report, "fusion")
    content = report_pdf(one, NO_SYSTEM_FONTS)[0]
    assert content == report_pdf(one, NO_SYSTEM_FONTS)[0]
    assert opened(content).metadata.creation_date == datetime.fromisoformat(report.as_of)
    assert "chemistry" not in text_of(*opened(content).pages)


def test_hostile_names_stay_text_through_the_command(tmp_path):
    names = [*HOSTILE, '#read("report.typ") = _a_ `b` <c>']
    trace, policy = write_centre(tmp_path, names, days=2, jobs=100)
    cli.text("report", trace, "--policy", policy, "--no-replay", "--output", tmp_path / "report.pdf")
    pdf = opened((tmp_path / "report.pdf").read_bytes())
    assert [name for name in names if squeezed(name) not in text_of(pdf.pages[0])] == []
    assert set(names) <= {mark.title for mark in pdf.outline}


def test_a_long_table_repeats_its_header_and_splits_no_row():
    rows = [[d.Text(f"first{n}. {'word ' * 60} last{n}."), d.Text(str(n))] for n in range(25)]
    pdf, _ = set_blocks(d.Table([d.Column("Who", "text"), d.Column("Hours", group="Used")], rows))
    pages = [*map(text_of, pdf.pages)]
    assert len(pages) > 1
    for page in pages:
        assert "UsedWhoHours" in page
        assert re.findall(r"first(\d+)\.", page) == re.findall(r"last(\d+)\.", page) != []


@pytest.mark.parametrize(
    "block",
    [
        d.Paragraph,
        d.Code,
        lambda name: d.Bullets([name]),
        lambda name: d.Terms([("Term", name)]),
        lambda name: d.Table([d.Column("Who", "text"), d.Column("Hours")], [[d.Text(name), d.Text("1")]]),
    ],
)
def test_an_unbroken_name_wraps_and_can_be_copied(block):
    name = "W" * 400
    (page,) = set_blocks(block(name))[0].pages
    assert name in text_of(page)
    assert len(re.findall("W[ W]*", page.extract_text())) > 3


def test_a_cell_that_is_taller_than_a_page_loses_nothing():
    pdf, _ = set_blocks(d.Table([d.Column("Why", "text")], [[d.Text("word " * 1800 + "end")]]))
    assert len(pdf.pages) > 1
    assert "wordend" in text_of(pdf.pages[-1])


def test_without_a_font_a_name_stays_recognisable_and_the_warning_names_the_package(tmp_path):
    report = sample_report(tmp_path, [CHINESE, HINDI, RUSSIAN], days=2, jobs=60)
    content, (cjk, core) = report_pdf(report, NO_SYSTEM_FONTS)
    assert CHINESE in cjk and "install fonts-noto-cjk" in cjk
    assert HINDI in core and "install fonts-noto-core" in core
    pdf = opened(content)
    first, account = text_of(pdf.pages[0]), report.details[0].accounts[0].name
    assert squeezed(f"[U+6750 6599 79D1]… (account {account})") in first
    assert squeezed(RUSSIAN) in first
    assert "Unicodenumbers" in text_of(pdf.pages[-1])
    assert not has_empty_box(pdf)


def test_the_check_for_empty_boxes_finds_one():
    assert has_empty_box(opened(typst.compile(f"a {CHINESE}".encode(), font_paths=NO_SYSTEM_FONTS)))


@pytest.mark.parametrize(("name", "family"), [(CHINESE, "Noto Sans CJK SC"), (HINDI, "Noto Sans Devanagari")])
def test_the_systems_fonts_show_a_name_or_else_there_is_a_warning(name, family):
    fonts = typst.Fonts()
    pdf, warnings = set_blocks(d.Paragraph(name), fonts=fonts)
    assert ("[U+" in text_of(*pdf.pages)) == bool(warnings)
    assert not has_empty_box(pdf)
    assert not (warnings and family in fonts.families())


@pytest.mark.parametrize(("start", "end"), [("2026-01-19", "2026-02-02"), ("2027-01-19", None)])
def test_without_hours_there_is_a_verdict(tmp_path, start, end):
    request = Request(datetime.fromisoformat(start), end and datetime.fromisoformat(end), replay=False)
    report = sample_report(tmp_path, ["a", "b"], request, jobs=100, empty=1)
    assert squeezed(report.verdict[0]) in text_of(opened(report_pdf(report, NO_SYSTEM_FONTS)[0]).pages[0])

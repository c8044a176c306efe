import io

import pytest
from pypdf import PdfReader

from fairsteer.reports.pages.html import report_html
from support.pages import with_everything
from support.samples import FOREIGN, HOSTILE, PLAIN, many, sample_report

pytestmark = pytest.mark.browser

TOO_WIDE = """[document.documentElement, ...document.querySelectorAll('.table, pre, figure')]
    .filter(box => box.scrollWidth > box.clientWidth + 1).map(box => box.innerText.slice(0, 80))"""


def opened(context, report, folder):
    file = folder / "report.html"
    file.write_text(report_html(report), encoding="utf-8")
    page, seen = context.new_page(), []
    page.on("request", lambda request: seen.append(request.url))
    page.on("console", lambda message: seen.append(message.text))
    page.on("dialog", lambda dialog: (seen.append(dialog.message), dialog.dismiss()))
    page.goto(file.as_uri())
    assert seen == [file.as_uri()]
    return page


def test_sixty_hard_names_fit_a_phone_and_nothing_runs_or_is_fetched(browser, tmp_path):
    names = [*HOSTILE, *FOREIGN, *(f"{FOREIGN[7]}{name}" for name in many(47))]
    report = with_everything(sample_report(tmp_path, names, days=20), HOSTILE[0])
    with browser.new_context(viewport={"width": 375, "height": 800}) as context:
        page = opened(context, report, tmp_path)
        assert page.evaluate(TOO_WIDE) == []
        assert page.locator("h1").inner_text() == HOSTILE[0]
        added = (
            "document.body.append(Object.assign(document.createElement('script'), {text: 'window.ran = 1'}))"
        )
        assert page.evaluate(f"{added}, window.ran") is None


@pytest.mark.parametrize(
    ("names", "paper"), [(PLAIN, "Letter"), (PLAIN, "A4"), (many(12, FOREIGN), "Letter")]
)
def test_the_summary_prints_on_one_page_and_so_does_each_domain(browser, tmp_path, names, paper):
    report = with_everything(sample_report(tmp_path, names))
    with browser.new_context() as context:
        printed = opened(context, report, tmp_path).pdf(format=paper)
    pages = [" ".join(page.extract_text().split()) for page in PdfReader(io.BytesIO(printed)).pages]
    assert "still reach its target?" in pages[0] and "Contents" in pages[1][:40]
    last = pages[-1 - len(names) : -1]
    assert all("From target to delivered" in page and "Who used its hours" in page for page in last)

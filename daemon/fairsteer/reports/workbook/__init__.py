"""The report as a workbook: a summary to read, and behind it every figure in tables to calculate with."""

from fairsteer.reports.model import Report
from fairsteer.reports.workbook.figures import figure_sheets
from fairsteer.reports.workbook.reading import advice_sheets, closing_sheets, summary_sheet, title_of
from fairsteer.reports.workbook.writing import write_workbook


def report_xlsx(report: Report) -> bytes:
    """A sheet that would have no rows is left out."""
    sheets = [summary_sheet(report), *advice_sheets(report), *figure_sheets(report)]
    sheets = [sheet for sheet in sheets if not sheet.empty]
    return write_workbook([*sheets, *closing_sheets(report, sheets)], title_of(report), report.as_of)

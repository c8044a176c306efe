"""Small XLSX files for tests."""

import io
import zipfile

from openpyxl import Workbook

SHEET = "xl/worksheets/sheet1.xml"


def workbook(sheets, merge=(), formats=None, hide=()):
    """The file's bytes. `sheets` has each one's rows by name; `merge` and `formats` are for the first."""
    book = Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hide else "visible"
        for row in rows:
            sheet.append(row)
    for cells in merge:
        book.worksheets[0].merge_cells(cells)
    for cell, shown_as in (formats or {}).items():
        book.worksheets[0][cell].number_format = shown_as
    book.save(file := io.BytesIO())
    return file.getvalue()


def edited(data, part, change):
    """The workbook with `change` applied to the bytes of one part."""
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name == part else old.read(name))
    return file.getvalue()


def saved_forms(rows):
    """One table as the bytes that different programs and people save it as."""

    def text(delimiter=",", quote=""):
        return "".join(delimiter.join(f"{quote}{cell}{quote}" for cell in row) + "\n" for row in rows)

    clean, semicolons = text(), text(";").replace(".", ",")
    forms = {
        "clean": clean,
        "BOM": "\ufeff" + clean,
        "CRLF": clean.replace("\n", "\r\n"),
        "CR": clean.replace("\n", "\r"),
        "quoted": text(quote='"'),
        "tabs": text("\t"),
        "spaces": text(" , "),
        "semicolons and decimal commas": "sep=;\n" + semicolons,
        "upper case": clean.upper(),
        "blank rows": "\n" + clean.replace("\n", "\n\n,,\n"),
        "title": 'Domains, 2026\n"Kept by the office\n\n' + semicolons,
        "prompt": "[ann@login ~]$ cat table.csv\n" + clean + "[ann@login ~]$ \n",
        "fenced": f"```csv\n{clean}```\n",
    }
    encoded = {"UTF-16": text("\t").encode("utf-16"), "Latin-1": clean.encode("latin-1")}
    return {name: form.encode() for name, form in forms.items()} | encoded | {"XLSX": workbook({"S": rows})}

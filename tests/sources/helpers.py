import csv
import io
import zipfile

import openpyxl
import pandas as pd


def write(path, text):
    """A file with these lines, less their indentation."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(line.strip(" ") + "\n" for line in text.strip().splitlines()), encoding="utf-8")
    return path


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name.replace("_", " "))
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def typed_rows(text):
    """CSV lines as a spreadsheet would hold them."""

    def typed(cell):
        for parse in (float, lambda text: pd.to_datetime(text, format="%Y-%m-%d").date()):
            try:
                return parse(cell) if cell else None
            except ValueError:
                continue
        return cell

    return [[typed(cell) for cell in row] for row in csv.reader(io.StringIO(text))]


def archive(path, members):
    with zipfile.ZipFile(path, "w") as file:
        for name, content in members.items():
            file.writestr(name, content)
    return path


def day(time):
    return str(pd.Timestamp(time).date())


def series(store, name, cutoff=None, column="value", **keys):
    """Period to value, as of the cutoff."""
    frame = store.as_of(cutoff).read(name, keys=keys or None).dropna(subset=column)
    return dict(zip(map(day, frame["observed_at"]), frame[column], strict=True))


def changes(store, name, column="value"):
    """Every change as (period, release, value), with None for a withdrawal."""
    history = store.as_of().history(name)
    values = [None if pd.isna(value) else value for value in history[column]]
    rows = zip(map(day, history["observed_at"]), map(day, history["released_at"]), values, strict=True)
    return sorted(rows, key=lambda row: row[:2])


def vintages(store, name):
    return sorted({day(time) for time in store.as_of().releases(name)["released_at"]})

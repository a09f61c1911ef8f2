"""A bookkeeper's folder of bills, the scripted model that reads them, and the bookkeeper's spreadsheet."""

import contextlib
import csv
import json
import re
import shutil
import subprocess
from pathlib import Path

import openpyxl
import pytest

import thinkstrict
from tests.scripted import Continues

SCHEMA = thinkstrict.fields("seller, code, day date, total number, paid bool, items[].name, items[].count integer")
#: A seller that is "?" is made up by the model, and so is doubtful.
BILLS = {
    "b.txt": "Bill: Huber; 00123; 2031-03-01; 19.90; paid; lamp 2, desk 1",
    "d.txt": "Bill: ?; 1.50; 2031-08-17; 1234.5; open; sofa 3",
    "f.txt": "Bill: Fink; 4-5; 2031-12-02; 7; paid; rug 4, rug 4, bed 5",
}
NEXT_WEEK = {"a.txt": "Bill: Abel; 1; 2031-01-05; 1; paid; pen 6", "c.txt": "Bill: Cato; 2; 2031-01-06; 2; open; ink 7"}

needs_libreoffice = pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice (libreoffice-calc)")


def reads_the_bill(words, tokens, slot):
    """Asked to read loudly, it gives the names in capitals. Asked to be brief, it gives only the first item."""
    prompt = b"".join(words.pieces[token] for token in tokens).partition(b"<|im_start|>assistant")[0].decode()
    seller, code, day, total, paid, goods = re.search(r"Bill: (.*?)<\|im_end", prompt)[1].split("; ")
    spelled = str.upper if "loudly" in prompt else str
    items = [{"name": spelled(name), "count": int(count)} for name, count in map(str.split, goods.split(", "))]
    start = json.dumps({"seller": spelled(seller.replace("?", "Nobody")), "code": code, "day": day})[:-1]
    end = json.dumps({"paid": paid == "paid", "items": items[:1] if "brief" in prompt else items})[1:]
    return Continues(f'{start}, "total": {total}, {end}')(words, tokens, slot)


def save(files, folder="inbox"):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        Path(folder, name).write_text(text)


class Office:
    def __init__(self, server, output):
        self.server, self.output = server, Path(output)
        self.asked = False

    def run(self, paths="inbox", schema=SCHEMA, **options):
        """Returns the results by their files' last names."""
        self.server.backend.script = reads_the_bill
        self.server.backend.passes.clear()
        options = {"output": self.output, "think": False, "grounded": False, "schema_in_prompt": False} | options
        try:
            return {Path(each.input["file"]).name: each for each in self.server.model.extract(paths, schema, **options)}
        finally:
            self.asked = bool(self.server.backend.passes)

    def refusal(self, **options):
        """The error of a run that leaves the table as it is."""
        before = self.output.read_bytes()
        with pytest.raises(thinkstrict.RunError) as raised:
            self.run(**options)
        assert self.output.read_bytes() == before
        return str(raised.value)

    def beside(self, ending):
        return Path(f"{self.output}{ending}")

    def labels(self):
        path = self.beside(".labels.jsonl")
        lines = map(json.loads, path.read_text().splitlines()) if path.exists() else ()
        return {Path(each["file"]).name: each["answer"] for each in lines}

    def stored(self):
        return [json.loads(line) for line in self.beside(".jsonl").read_text().splitlines()]

    def grid(self, sheet="answers"):
        if self.output.suffix == ".xlsx":
            return [list(row) for row in openpyxl.load_workbook(self.output)[sheet].values]
        with self.output.open(encoding="utf-8-sig", newline="") as file:
            return [[cell or None for cell in row] for row in csv.reader(file)]

    def column(self, name, sheet="answers"):
        header, *rows = self.grid(sheet)
        return [row[header.index(name)] for row in rows]

    @contextlib.contextmanager
    def book(self):
        yield (book := openpyxl.load_workbook(self.output))
        book.save(self.output)

    @contextlib.contextmanager
    def sheet(self, delimiter=","):
        """The main sheet, of either kind of table."""
        if self.output.suffix == ".xlsx":
            with self.book() as book:
                yield book["answers"]
            return
        sheet = openpyxl.Workbook().active
        for row in self.grid():
            sheet.append(row)
        yield sheet
        with self.output.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter=delimiter).writerows(sheet.values)

    def type(self, **cells):
        with self.sheet() as sheet:
            for name, value in cells.items():
                sheet[name] = value


def sort(sheet, column, *, reverse=False):
    """As a spreadsheet does: a cell takes its style and comment along, and a formula stays with its row."""
    rows = list(range(2, sheet.max_row + 1))
    order = sorted(rows, key=lambda row: str(sheet[f"{column}{row}"].value), reverse=reverse)
    last = openpyxl.utils.get_column_letter(sheet.max_column)
    for place, row in enumerate(order, 1002):
        sheet.move_range(f"A{row}:{last}{row}", rows=place - row, translate=True)
    sheet.move_range(f"A1002:{last}{1000 + rows[-1]}", rows=-1000, translate=True)


def resave(paths, profile, kind=None, reading=None):
    """Has LibreOffice open and save the files. `kind` and `reading` are its filters, with their options."""
    folder = Path(paths[0]).parent / "resaved"
    command = ["soffice", f"-env:UserInstallation={profile.as_uri()}", "--headless"]
    command += [f"--infilter={reading}"] if reading else []
    command += ["--convert-to", kind or Path(paths[0]).suffix[1:], "--outdir", folder, *paths]
    subprocess.run(command, check=True, capture_output=True, timeout=600)
    for path in map(Path, paths):
        (folder / path.name).replace(path)
    folder.rmdir()

"""Measures how PDFs and scans are read, without a model.

    python -m scripts.benchmarks reading tokens ../shared/data/files/invoices/tune
    python -m scripts.benchmarks reading found ../shared/data/files/scans/tune.jsonl
    python -m scripts.benchmarks reading size

`tokens` counts a folder's PDFs against PDFium's plain text, which has no layout. `found` gives the share of a labelled
set's values that stand in the text. `size` reads PDFs of 10 and 100 pages, each in a new process.
"""

import argparse
import json
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import dateutil.parser
import llama_cpp
import PIL.Image
import PIL.ImageDraw
import PIL.ImageFont
import pypdfium2
import regex
from fpdf import FPDF

from scripts.benchmarks.harness.model import add_model_option, model_file
from scripts.benchmarks.harness.results import table
from thinkstrict.documents.reading import kind_of, read_document

_DATE = regex.compile(r"(?<!\d)(?:\d\d?[-/. ](?:\d\d?|[A-Za-z]{3})[-/. ](?:\d\d){1,2}|\d{4}[-/.]\d\d[-/.]\d\d)(?!\d)")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("what", choices=["tokens", "found", "size"])
    parser.add_argument("paths", nargs="*", type=Path)
    add_model_option(parser)


def run(options: argparse.Namespace) -> None:
    if options.what == "tokens":
        model = llama_cpp.Llama(str(model_file(options.model)), vocab_only=True, verbose=False)
        print(table(["tokens a page", "pages", "plain", "ours"], [_tokens(each, model) for each in options.paths]))
    elif options.what == "found":
        print(table(["", "values", "in the text", "flagged files", "CPU seconds a file"], map(_found, options.paths)))
    else:
        lines = [[kind, count, *_alone(kind, count)] for kind in ("text", "scan") for count in (10, 100)]
        print(table(["", "pages", "CPU seconds", "peak MB"], lines))


def _tokens(folder: Path, model: llama_cpp.Llama) -> list[object]:
    pages = plain = ours = 0
    for path in folder.glob("*.pdf"):
        texts = [page.get_textpage().get_text_range().replace("\r\n", "\n") for page in pypdfium2.PdfDocument(path)]
        pages += len(texts)
        plain += len(model.tokenize("\n\n".join(texts).encode(), add_bos=False))
        ours += len(model.tokenize(read_document(path.read_bytes(), kind_of(path.name)).text.encode(), add_bos=False))
    return [folder.parent.name, pages, round(plain / pages), round(ours / pages)]


def _found(labels: Path) -> list[object]:
    found, flagged, start = [], 0, time.process_time()
    for label in (listed := [json.loads(line) for line in labels.read_text("utf-8").splitlines()]):
        document = read_document((labels.parent / label["file"]).read_bytes(), kind_of(label["file"]))
        found += [_stands_in(value, document.text) for value in label["answer"].values()]
        flagged += bool(document.unread)
    seconds = (time.process_time() - start) / len(listed)
    return [labels.parent.name, len(found), sum(found), flagged, f"{seconds:.1f}"]


def _stands_in(value: str | float, text: str) -> bool:
    if not isinstance(value, str):
        return f"{value:.2f}" in text
    if regex.fullmatch(r"\d{4}-\d\d-\d\d", value):
        return any(_date(each) == value for each in _DATE.findall(text))
    wanted, letters = (regex.sub(r"[\W_]", "", each.casefold()) for each in (value, text))
    return wanted in letters


def _date(text: str) -> str | None:
    try:
        return dateutil.parser.parse(text, dayfirst=not text[:4].isdigit()).date().isoformat()
    except ValueError:
        return None


def _alone(kind: str, count: int) -> list[str]:
    pdf = FPDF()
    pdf.set_font("Helvetica", size=9)
    for page in range(count):
        pdf.add_page()
        if kind == "scan":
            pixels = PIL.Image.new("L", (1240, 1754), "white")
            text = f"Invoice {page}\nLarkspur Trading\nTotal {page},237.60 EUR"
            PIL.ImageDraw.Draw(pixels).text((120, 120), text, "black", PIL.ImageFont.load_default(24))
            pdf.image(pixels, 0, 0, pdf.w, pdf.h)
            continue
        pdf.multi_cell(0, text=f"Clause {page}: the tenant shall keep the premises in good repair. " * 40)
        for row in range(30):
            for column, cell in enumerate([f"Item {row} of page {page}", str(row), "19.90", f"{row * 19.9:.2f}"]):
                pdf.text(20 + 45 * column, 110 + 5 * row, cell)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_measured, bytes(pdf.output())).result()


def _measured(data: bytes) -> list[str]:
    start = time.process_time()
    document = read_document(data, kind_of("a.pdf"))
    assert all(page.text for page in document.pages) and not document.unread
    return [f"{time.process_time() - start:.1f}", f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f}"]

"""Pages for tests: pictures of text, and PDFs with whatever is to be on them."""

import io

import numpy as np
import PIL.Image
import PIL.ImageDraw
import PIL.ImageFont
from fpdf import FPDF

BILL = "Larkspur Trading\nTotal 1,237.60 EUR"


def printed(text=BILL, size=(320, 130)):
    pixels = PIL.Image.new("RGB", size, "white")
    PIL.ImageDraw.Draw(pixels).text((20, 20), text, "black", PIL.ImageFont.load_default(24), spacing=12)
    return pixels


def pdf_of(*pages):
    """Each page is a function that draws on it, in points."""
    pdf = FPDF(unit="pt", format=(400, 400))
    pdf.set_font("Helvetica", size=10)
    for page in pages:
        pdf.add_page()
        page(pdf)
    return bytes(pdf.output())


def raw_pdf(drawing, *annotations, page="", fields=True):
    """One page of 200 points a side, with Helvetica as /F, Wingdings as /W and ZapfDingbats as /Z."""
    names = {"F": "Helvetica", "W": "Wingdings", "Z": "ZapfDingbats"}
    fonts = "".join(f"/{key}<</Type/Font/Subtype/Type1/BaseFont/{name}>>" for key, name in names.items())
    listed = " ".join(f"{number} 0 R" for number in range(5, 5 + len(annotations)))
    form = f"/AcroForm<</Fields[{listed}]/DA(/F 10 Tf 0 g)/DR<</Font<<{fonts}>>>>>>" if annotations and fields else ""
    objects = [
        f"<</Type/Catalog/Pages 2 0 R{form}>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 200 200]{page}/Contents 4 0 R/Annots[{listed}]"
        f"/Resources<</Font<<{fonts}>>>>>>",
        f"<</Length {len(drawing)}>>stream\n{drawing}\nendstream",
        *(f"<</Type/Annot{each}>>" for each in annotations),
    ]
    body = "".join(f"{number} 0 obj{each}\nendobj\n" for number, each in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer<</Root 1 0 R>>\n%%EOF".encode()


def ink_shares(document, passage):
    """The share of the page's ink that is in the passage's box, on the page as it is drawn; and that box's area."""
    start = document.text.index(passage)
    place = document.place(start, start + len(passage))
    page = next(page for page in document.pages if page.number == place["page"])
    ink = np.asarray(PIL.Image.open(io.BytesIO(page.draw().data)).convert("L")) < 128
    left, top, right, bottom = place["box"]
    height, width = ink.shape
    inside = ink[int(top * height) : int(bottom * height) + 1, int(left * width) : int(right * width) + 1]
    return inside.sum() / ink.sum(), (right - left) * (bottom - top)

"""Saves a text as each kind of file that `extract` reads."""

import html
import io
from email.message import EmailMessage

import docx
from fpdf import FPDF


def as_pdf(*pages: str, password: str | None = None) -> bytes:
    pdf = FPDF()
    pdf.set_font("Helvetica", size=9)
    if password:
        pdf.set_encryption(owner_password=password, user_password=password)
    for page in pages:
        pdf.add_page()
        pdf.multi_cell(0, text=page.encode("latin-1", "replace").decode("latin-1"), align="L")
    return bytes(pdf.output())


def as_docx(text: str) -> bytes:
    word, file = docx.Document(), io.BytesIO()
    for line in text.split("\n"):
        word.add_paragraph(line)
    word.save(file)
    return file.getvalue()


def as_html(text: str) -> bytes:
    body = html.escape(text).replace("\n", "<br>")
    return f'<html><head><meta charset="utf-8"><style>p {{ margin: 0 }}</style></head><p>{body}</p></html>'.encode()


def as_mail(text: str, subject: str = "Forwarded", attachments: dict[str, bytes] | None = None) -> bytes:
    mail = EmailMessage()
    mail["From"], mail["To"], mail["Subject"] = "office@example.com", "books@example.com", subject
    mail.set_content(text, cte="base64")
    for name, data in (attachments or {}).items():
        mail.add_attachment(data, maintype="application", subtype="octet-stream", filename=name)
    return bytes(mail)

"""Reads the visible text of an HTML page, as Markdown."""

import warnings

from bs4 import BeautifulSoup
from markdownify import MarkdownConverter

from thinkstrict.documents.document import MOST_CHARACTERS, Document, refuse_over

_MARKUP_ONLY = ["img", "b", "strong", "i", "em"]  # their Markdown would end up in quotes


def read_html(markup: bytes | str) -> Document:
    refuse_over(len(markup), MOST_CHARACTERS, "characters")
    with warnings.catch_warnings(action="ignore"):  # that it looks like XML, or like a URL
        soup = BeautifulSoup(markup, "html.parser")
    converter = MarkdownConverter(
        strip=_MARKUP_ONLY, escape_asterisks=False, escape_underscores=False, table_infer_header=True
    )
    return Document.of(converter.convert_soup(soup).strip())

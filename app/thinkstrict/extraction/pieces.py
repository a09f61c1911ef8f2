"""Says which rows a document makes under `--per`, and which of its pages each row is about."""

from thinkstrict.documents.document import Document
from thinkstrict.extraction.result import WHOLE, Piece


def pieces_of(document: Document, per: str) -> dict[Piece, list[int]]:
    """Each with the indexes of its pages. A document that has no attachments, or no pages, is one piece.

    Per attachment, a mail's own text goes with each, since it says who sent that and why.
    """
    pieces: dict[Piece, list[int]] = {}
    for index, page in enumerate(document.pages):
        piece = Piece(None if per == "file" else page.attachment, page.number if per == "page" else None)
        pieces.setdefault(piece, []).append(index)
    if per == "attachment" and len(pieces) > 1:
        own = pieces.pop(WHOLE, [])
        return {piece: sorted([*own, *pages]) for piece, pages in pieces.items()}
    for piece in [each for each in pieces if each.page]:  # the line that names an attachment is no row
        if piece.attachment and (title := pieces.pop(Piece(piece.attachment), None)):
            pieces[piece] = sorted([*title, *pieces[piece]])
    return pieces

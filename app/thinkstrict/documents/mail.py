"""Reads a mail: its headers, its text and its attachments."""

import email
import email.policy
from collections.abc import Iterator
from email.message import MIMEPart

from thinkstrict.documents.document import Document, DocumentError, joined
from thinkstrict.documents.markup import read_html
from thinkstrict.documents.reading import HTML, PDF, TEXT, kind_of, read_document

_TYPES = {"text/html": HTML, "application/pdf": PDF}  # for an attachment whose name does not tell
_HEADERS = ("From", "To", "Cc", "Date", "Subject")


def read_mail(data: bytes) -> Document:
    return _mail(email.message_from_bytes(data.removeprefix(b"\xef\xbb\xbf").lstrip(), policy=email.policy.default))


def _mail(message: MIMEPart) -> Document:
    if not message.keys():
        raise DocumentError("is damaged, or is not EML: it has no mail headers")
    headers = "\n".join(f"{name}: {message[name]}" for name in _HEADERS if name in message)
    return joined([Document.of(headers), *map(_mail_part, _leaves(message))])


def _leaves(part: MIMEPart) -> Iterator[MIMEPart]:
    """A mail's text and its attachments. Where the text is there in several forms, one is taken."""
    if part.get_content_maintype() != "multipart":
        yield part
        return
    inner = [leaf for each in part.iter_parts() for leaf in _leaves(each)]
    if part.get_content_subtype() == "alternative":
        plain = [each for each in inner if _is_body(each, "text/plain") and _content(each).strip()]
        inner = [each for each in inner if not _is_body(each, "text/html" if plain else "text/plain")]
    yield from inner


def _is_body(part: MIMEPart, content_type: str) -> bool:
    return part.get_content_type() == content_type and not part.get_filename()


def _content(part: MIMEPart) -> bytes:
    return content if isinstance(content := part.get_payload(decode=True), bytes) else b""


def _mail_part(part: MIMEPart) -> Document:
    """An attachment that can't be read is a note, and so is not the end of the mail."""
    name, main_type = part.get_filename(), part.get_content_maintype()
    if main_type == "image" and part["Content-ID"] and not part.is_attachment():  # a logo in the text
        return Document()
    kind = kind_of(name or "") or _TYPES.get(part.get_content_type()) or (TEXT if main_type == "text" else None)
    charset = part.get_content_charset()
    try:
        if part.get_content_type() == "message/rfc822":
            document = _mail(part.get_content())
        elif name or main_type != "text":
            document = read_document(_content(part), kind, charset or "utf-8-sig")
        else:
            text = _content(part).decode("utf-8" if charset in (None, "us-ascii") else str(charset), "replace")
            document = read_html(text) if kind is HTML else Document.of(text.replace("\r\n", "\n"))
    except DocumentError as error:
        return Document(notes=(f"the attachment {name or part.get_content_type()} {error}",))
    if document.images:
        return Document(notes=(f"the attachment {name} is a picture, which is read only as a file of its own",))
    return joined([Document.of(f"Attachment: {name}" if name else ""), document])

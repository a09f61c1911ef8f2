"""Reads a mail that Outlook saved as `.msg`."""

import email.utils
import io
from collections.abc import Iterator

from olefile import OleFileIO
from oxmsg.domain import constants as ids
from oxmsg.properties import Properties
from oxmsg.recipient import Recipient
from oxmsg.storage import Storage

from thinkstrict.documents.document import Document
from thinkstrict.documents.mail import Mail, Part, as_read

_TOP, _EMBEDDED, _ATTACHMENT = 32, 24, 8  # the bytes before the properties of each
_INNER_MAIL = "__substg1.0_3701000D"
_FIELDS = {1: "To", 2: "Cc"}


def read_msg(data: bytes) -> Document:
    with OleFileIO(io.BytesIO(data)) as file:
        return as_read(_mail(Storage.from_ole(file), _TOP))


def _mail(storage: Storage, offset: int) -> Mail:
    own = Properties(storage, offset)
    sent = own.date_prop_value(ids.PID_CLIENT_SUBMIT_TIME)
    address = own.str_prop_value(ids.PID_SENDER_SMTP_ADDRESS) or own.str_prop_value(ids.PID_SENDER_EMAIL_ADDRESS)
    headers = {
        "From": _person(_text(own, ids.PID_SENDER_NAME), address or ""),
        "Date": email.utils.format_datetime(sent) if sent else None,
        "Subject": _text(own, ids.PID_SUBJECT),
    }
    recipients = list(map(Recipient, storage.iter_recipient_storages()))
    for number, name in _FIELDS.items():
        named = (each for each in recipients if each.properties.int_prop_value(ids.PID_RECIPIENT_TYPE) == number)
        headers[name] = ", ".join(_person(each.name, each.email_address) for each in named)
    return Mail(headers, [_body(own), *_attachments(storage)])


def _body(own: Properties) -> Part:
    """Outlook keeps a plain text beside a body in RTF."""
    if html := own.binary_prop_value(ids.PID_HTML):
        return Part("text/html", html, charset=own.body_encoding)
    if markup := _text(own, ids.PID_BODY_HTML):
        return Part("text/html", markup.encode(), charset="utf-8")
    if not (text := _text(own, ids.PID_BODY)) and (rich := own.binary_prop_value(ids.PID_RTF_COMPRESSED)):
        return Part("application/rtf", rich, "body.rtf")  # which flags the row
    return Part("text/plain", text.encode(), charset="utf-8")


def _attachments(storage: Storage) -> Iterator[Part]:
    for each in storage.iter_attachment_storages():
        own = Properties(each, _ATTACHMENT)
        name = _text(own, ids.PID_ATTACH_LONG_FILENAME, ids.PID_ATTACH_FILENAME, ids.PID_DISPLAY_NAME) or "unnamed"
        inner = next((inner for inner in each.storages if inner.name == _INNER_MAIL), None)
        if inner and any(stream.name == "__properties_version1.0" for stream in inner.streams):
            yield Part("message/rfc822", _mail(inner, _EMBEDDED), name)
        else:
            id, content = _text(own, ids.PID_ATTACH_CONTENT_ID), own.binary_prop_value(ids.PID_ATTACH_DATA_BINARY)
            yield Part(_text(own, ids.PID_ATTACH_MIME_TAG), content or b"", name, urls=(f"cid:{id}",) if id else ())


def _text(own: Properties, *numbers: int) -> str:
    """The first of these properties that is there."""
    return next(filter(None, map(own.str_prop_value, numbers)), "").rstrip("\0")


def _person(name: str, address: str) -> str:
    """Within Exchange, an address is a path in its directory, which nobody is shown."""
    name, address = name.rstrip("\0"), address.rstrip("\0")
    return name if "@" not in address else address if name in ("", address) else f"{name} <{address}>"

"""Expands a request's body by its Content-Encoding, and never past the limit on a body's size."""

import gzip
import io
import sys
import zlib
from collections.abc import Callable

from thinkstrict.errors import RequestError
from thinkstrict.runtime.limits import too_large
from thinkstrict.server import limits

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd


def _inflate(data: bytes, most: int) -> bytes:
    stream = zlib.decompressobj()
    body = stream.decompress(data, most)
    if len(body) < most and (stream.unused_data or not stream.eof):
        raise EOFError("the stream and the body do not end together")
    return body


#: Each returns at most so many bytes.
_DECODERS: dict[str, Callable[[bytes, int], bytes]] = {
    "gzip": lambda data, most: gzip.GzipFile(fileobj=io.BytesIO(data)).read(most),
    "deflate": _inflate,
    "zstd": lambda data, most: zstd.ZstdFile(io.BytesIO(data)).read(most),
}


def expanded(data: bytes, encoding: str) -> bytes:
    if not (decode := _DECODERS.get(encoding.removeprefix("x-"))):
        advice = f"use one of {', '.join(_DECODERS)}, or none"
        raise RequestError(f"Content-Encoding: {encoding[:40]!r} can't be read; {advice}", None, "unsupported_encoding")
    try:
        body = decode(data, limits.BODY_BYTES + 1)
    except (OSError, EOFError, zlib.error, zstd.ZstdError) as error:
        raise RequestError(f"the body is not valid {encoding}, which its Content-Encoding names: {error}") from None
    if len(body) > limits.BODY_BYTES:
        raise too_large("the body, once decompressed,", limits.BODY_BYTES, "bytes", "send less in one request")
    return body

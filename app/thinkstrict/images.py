"""An image as it was sent, the limits on it, and its pixels. Pillow is imported when the first one is read."""

import functools
import hashlib
import io
import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

from thinkstrict.errors import Error

if TYPE_CHECKING:
    import PIL.Image

MOST_IMAGES = 64  # in one request
MOST_BYTES = 10 << 20
MOST_PIXELS = 64_000_000
MOST_ELONGATION = 100  # the long side over the short one
SHOWN_PIXELS = 1 << 22  # a larger image is scaled down to this before the projector scales it further

_ORIENTATION = 0x0112
#: What undoes each EXIF orientation, as the names of Pillow's transpositions. From 5 on, the sides swap.
_UPRIGHT = dict(
    enumerate(["FLIP_LEFT_RIGHT", "ROTATE_180", "FLIP_TOP_BOTTOM", "TRANSPOSE", "ROTATE_270", "TRANSVERSE"], 2)
) | {8: "ROTATE_90"}


class ImageError(Error):
    """The message follows the image's name, as in "is damaged"."""


class ImageTooLargeError(ImageError):
    def __init__(self, limit: int, unit: str) -> None:
        super().__init__(f"is over the limit of {limit:,} {unit} for an image; scale it down")


@dataclass(frozen=True)
class Image:
    data: bytes = field(repr=False)  # the file
    formats: ClassVar[tuple[str, ...]] = ("PNG", "JPEG", "WEBP", "GIF")
    format_names: ClassVar[str] = "PNG, JPEG, WebP or GIF"

    @functools.cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.data).hexdigest()

    @property
    def size(self) -> tuple[int, int]:
        """The width and height of `pixels`, from the header alone."""
        _, (width, height), orientation = self._header
        return (height, width) if orientation >= 5 else (width, height)

    @property
    def media_type(self) -> str:
        return self._header[0]

    @property
    def is_stored_upright(self) -> bool:
        return self._header[2] == 1

    def check_limits(self) -> None:
        if len(self.data) > MOST_BYTES:
            raise ImageTooLargeError(MOST_BYTES, "bytes")
        if max(self.size) > MOST_ELONGATION * min(self.size):
            raise ImageError(f"is over {MOST_ELONGATION} times as long as it is wide; crop or split it")

    def check_whole(self) -> None:
        with self._opened() as image:
            image.draft(None, (1, 1))  # a JPEG is then read to its end at an eighth of the size
            image.load()

    def pixels(self) -> "PIL.Image.Image":
        """In RGB, upright, on white where it is transparent. Of an animation, the first frame."""
        import PIL.Image

        _, size, orientation = self._header
        with self._opened() as image:
            image.draft(None, size)
            flat = image.point(lambda grey: grey / 257) if image.mode.startswith("I") else image  # 16 bits to 8
            if flat.has_transparency_data:
                flat = PIL.Image.alpha_composite(PIL.Image.new("RGBA", flat.size, "white"), flat.convert("RGBA"))
            flat = flat.convert("RGB").resize(size, reducing_gap=2)
        return flat.transpose(PIL.Image.Transpose[_UPRIGHT[orientation]]) if orientation in _UPRIGHT else flat

    @functools.cached_property
    def _header(self) -> tuple[str, tuple[int, int], int]:
        import PIL.Image

        with self._opened() as image:
            orientation = 1
            with suppress(Exception):  # broken EXIF leaves the pixels whole
                orientation = int(PIL.Image.Image.getexif(image)[_ORIENTATION])  # a PNG's own method would decode it
            width, height = image.size
            if image.format == "TIFF":  # Pillow turns it upright. A fax may have half as many rows as it shows
                across, down = image.info.get("dpi", (1, 1))
                orientation, height = 1, height * (2 if across > 1.9 * down > 0 else 1)
            scale = min(1.0, math.sqrt(SHOWN_PIXELS / (width * height)))
            size = (max(1, int(width * scale)), max(1, int(height * scale)))
            kind = "jpeg" if image.format == "MPO" else str(image.format).lower()  # phones add frames to a JPEG
            return f"image/{kind}", size, orientation if orientation in _UPRIGHT else 1

    def _seek(self, image: "PIL.Image.Image") -> None:
        """Goes to the frame that is meant, which is the first."""

    @contextmanager
    def _opened(self) -> Iterator["PIL.Image.Image"]:
        import PIL.Image

        try:
            with PIL.Image.open(io.BytesIO(self.data), formats=self.formats) as image:
                self._seek(image)
                if image.width * image.height > MOST_PIXELS:
                    raise PIL.Image.DecompressionBombError
                yield image
        except (PIL.Image.DecompressionBombError, PIL.Image.DecompressionBombWarning):
            raise ImageTooLargeError(MOST_PIXELS, "pixels") from None
        except PIL.UnidentifiedImageError:
            raise ImageError(f"is damaged, or is no {self.format_names} image") from None
        except Exception as error:  # each format has its own errors for a damaged file
            raise ImageError(f"is a damaged image ({str(error) or type(error).__name__:.200})") from None

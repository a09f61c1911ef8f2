"""An image among a prompt's tokens. A projector cuts it into tiles, and encodes each as a run of embeddings."""

from typing import NamedTuple, Self

from thinkstrict.images import Image

_DIGEST_DIGITS = 32


class Tile(NamedTuple):
    image: Image
    number: int  # among the image's chunks, of which some are text
    tokens: int
    positions: int  # fewer than `tokens` under M-RoPE, which places them in two dimensions


class ImageToken(int):
    """One of a tile's embeddings. Its value is negative and comes from the image's content, so the KV cache compares
    it like any other token."""

    tile: Tile
    row: int

    @classmethod
    def all_of(cls, tile: Tile) -> list[Self]:
        first = (int(tile.image.digest[:_DIGEST_DIGITS], 16) << 16 | tile.number) << 32
        tokens = [cls(-1 - first - row) for row in range(tile.tokens)]
        for row, token in enumerate(tokens):
            token.tile, token.row = tile, row
        return tokens


def text_before_image(tokens: list[int]) -> list[int]:
    return tokens[: next((n for n, token in enumerate(tokens) if token < 0), len(tokens))]

"""Turns images into tokens and embeddings, with llama.cpp's mtmd library. Only a model with a projector imports it."""

import ctypes
import os
from typing import NamedTuple

import llama_cpp
import numpy as np
from cachetools import LRUCache
from llama_cpp import mtmd_cpp as mtmd
from numpy.typing import NDArray

from thinkstrict.engine.protocol.events import JobError
from thinkstrict.engine.worker.fitting.planner import Gpu
from thinkstrict.engine.worker.llama import errors
from thinkstrict.engine.worker.llama.projector_file import EMBEDDING_BYTES, ProjectorFile
from thinkstrict.engine.worker.llama.tiles import ImageToken, Tile
from thinkstrict.images import Image, ImageError

_IMAGES_IN_PROGRESS = 2


class _Encoded(NamedTuple):
    embeddings: NDArray[np.float32]  # a row for each token
    positions: NDArray[np.int32]  # a column for each token, counted from the tile's first position
    moves: NDArray[np.int32]  # a row for each dimension: 1 if it goes up with the tile's first position


class _Chunks:
    """An image as the model's publisher lays it out: tiles, and the text that goes between them."""

    def __init__(self, context: mtmd.mtmd_context_p, size: tuple[int, int], pixels: bytes | None) -> None:
        """With no `pixels`, the chunks can be counted but not encoded."""
        self._list = chunks = mtmd.mtmd_input_chunks_init()
        bitmap = mtmd.mtmd_bitmap_init(*size, ctypes.cast(pixels, ctypes.POINTER(ctypes.c_uint8)))  # type: ignore[arg-type]
        assert chunks and bitmap
        parts = (ctypes.POINTER(mtmd.mtmd_input_part) * 1)(ctypes.pointer(mtmd.mtmd_input_part(None, bitmap)))
        errors.forget()
        has_failed = mtmd.mtmd_tokenize_from_parts(context, chunks, parts, 1, False)
        mtmd.mtmd_bitmap_free(bitmap)
        if has_failed:
            raise JobError("request", f"the model can't take an image of {size[0]} by {size[1]}: {errors.cause()}")
        every = (mtmd.mtmd_input_chunks_get(chunks, n) for n in range(mtmd.mtmd_input_chunks_size(chunks)))
        self.each = [chunk for chunk in every if chunk]

    def __del__(self) -> None:
        if self._list:
            mtmd.mtmd_input_chunks_free(self._list)


class Projector:
    def __init__(self, file: ProjectorFile, model: llama_cpp.llama_model_p, gpu: Gpu | None, threads: int) -> None:
        errors.forget()
        if not (context := mtmd.mtmd_init_from_file(os.fsencode(file.path), model, file.parameters(gpu, threads))):
            raise file.failure()
        self._context = context
        self._width = llama_cpp.llama_model_n_embd_inp(model)
        self.whole_tile = file.whole_tile
        self._cut = LRUCache[str, _Chunks](_IMAGES_IN_PROGRESS)
        # The KV cache loses an image once anything before it changes. Its embeddings stay valid.
        self._encoded = LRUCache[tuple[str, int], _Encoded](EMBEDDING_BYTES, lambda each: each.embeddings.nbytes)

    def tokens_of(self, image: Image) -> list[int]:
        tokens: list[int] = []
        chunks = _Chunks(self._context, image.size, None)
        for number, chunk in enumerate(chunks.each):
            count = mtmd.mtmd_input_chunk_get_n_tokens(chunk)
            if mtmd.mtmd_input_chunk_get_type(chunk) == mtmd.MTMD_INPUT_CHUNK_TYPE_TEXT:
                text = mtmd.mtmd_input_chunk_get_tokens_text(chunk, ctypes.pointer(ctypes.c_size_t()))
                tokens += text[:count] if text else []
            elif self.whole_tile and count > self.whole_tile:
                raise JobError("request", f"the image has a tile of {count} tokens, and the limit is {self.whole_tile}")
            else:
                tokens += ImageToken.all_of(Tile(image, number, count, mtmd.mtmd_input_chunk_get_n_pos(chunk)))
        return tokens

    def rows(self, tile: Tile, rows: slice, first_position: int) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
        """The embeddings of some of a tile's tokens, and their positions, one dimension after another."""
        key = (tile.image.digest, tile.number)
        if (encoded := self._encoded.get(key)) is None:
            encoded = self._encode(tile)
            if encoded.embeddings.nbytes <= EMBEDDING_BYTES:
                self._encoded[key] = encoded
        return encoded.embeddings[rows], encoded.positions[:, rows] + encoded.moves * np.int32(first_position)

    def _encode(self, tile: Tile) -> _Encoded:
        image = tile.image
        if image.digest not in self._cut:
            try:
                self._cut[image.digest] = _Chunks(self._context, image.size, image.pixels().tobytes())
            except ImageError as error:
                raise JobError("request", f"an image {error}") from None
        chunk = self._cut[image.digest].each[tile.number]
        errors.forget()
        has_failed = mtmd.mtmd_encode_chunk(self._context, chunk)
        if errors.has_gpu_fault():
            raise errors.LlamaError(f"encoding an image failed: {errors.cause()}")
        if has_failed or not (output := mtmd.mtmd_get_output_embd(self._context)):
            raise JobError("internal", f"encoding an image failed: {errors.cause()}")
        embeddings = np.ctypeslib.as_array(output, (tile.tokens, self._width)).copy()
        if not mtmd.mtmd_decode_use_mrope(self._context):
            return _Encoded(embeddings, np.arange(tile.tokens, dtype=np.int32)[None], np.ones((1, 1), np.int32))
        positions = _placed(chunk, 0, tile.tokens)
        return _Encoded(embeddings, positions, _placed(chunk, 1, 1) - positions[:, :1])


def _placed(chunk: mtmd.mtmd_input_chunk_p, first_position: int, count: int) -> NDArray[np.int32]:
    """The M-RoPE positions of a tile's first `count` tokens."""
    tokens = mtmd.mtmd_input_chunk_get_tokens_image(chunk)
    assert tokens
    places = (mtmd.mtmd_image_tokens_get_decoder_pos(tokens, first_position, n) for n in range(count))
    return np.array([(each.t, each.y, each.x, each.z) for each in places], np.int32).T.copy()

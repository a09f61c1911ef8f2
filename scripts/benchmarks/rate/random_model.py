"""Writes a GGUF of SmolLM3's shape with random weights, for a machine that has a GPU and no model."""

from pathlib import Path

import gguf
import numpy as np

from scripts.bootstrap.project import llama_source_folder

_LAYERS, _WIDTH, _INNER, _HEADS, _KEY_HEADS = 36, 2048, 11008, 16, 4
_KIND = gguf.GGMLQuantizationType.Q4_0
_SCALE = 0.005  # about as large as trained weights
_TEMPLATE = (
    "{% for m in messages %}<|start_header_id|>{{ m.role }}<|end_header_id|>\n\n{{ m.content }}<|eot_id|>{% endfor %}"
    "{% if add_generation_prompt %}<|start_header_id|>assistant<|end_header_id|>\n\n{% endif %}"
)


def write_random_model(path: Path) -> None:
    words = gguf.GGUFReader(llama_source_folder() / "vendor/llama.cpp/models/ggml-vocab-llama-bpe.gguf").fields
    writer = gguf.GGUFWriter(partial := Path(f"{path}.partial"), "llama")
    for name, field in words.items():
        if name.startswith("tokenizer.ggml."):
            writer.add_key_value(name, field.contents(), *field.types)
    writer.add_chat_template(_TEMPLATE)
    writer.add_context_length(65536)
    writer.add_block_count(_LAYERS)
    writer.add_embedding_length(_WIDTH)
    writer.add_feed_forward_length(_INNER)
    writer.add_head_count(_HEADS)
    writer.add_head_count_kv(_KEY_HEADS)
    writer.add_layer_norm_rms_eps(1e-6)

    keys = _WIDTH // _HEADS * _KEY_HEADS
    attention = {"q": (_WIDTH, _WIDTH), "k": (keys, _WIDTH), "v": (keys, _WIDTH), "output": (_WIDTH, _WIDTH)}
    layer = {f"attn_{name}": shape for name, shape in attention.items()}
    layer |= {"ffn_gate": (_INNER, _WIDTH), "ffn_up": (_INNER, _WIDTH), "ffn_down": (_WIDTH, _INNER)}
    shapes = {"token_embd": (len(words["tokenizer.ggml.tokens"].data), _WIDTH)}
    shapes |= {f"blk.{n}.{name}": shape for n in range(_LAYERS) for name, shape in layer.items()}
    random = np.random.default_rng(0)
    block, size = gguf.GGML_QUANT_SIZES[_KIND]
    for name, (rows, columns) in shapes.items():
        blocks = random.integers(256, size=(rows * columns // block, size), dtype=np.uint8)
        blocks[:, :2] = random.choice([-_SCALE, _SCALE], (len(blocks), 1)).astype("<f2").view(np.uint8)
        writer.add_tensor(f"{name}.weight", blocks.reshape(rows, -1), raw_dtype=_KIND)
    for name in ("output", *(f"blk.{n}.{part}" for n in range(_LAYERS) for part in ("attn", "ffn"))):
        writer.add_tensor(f"{name}_norm.weight", np.ones(_WIDTH, dtype=np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    partial.replace(path)

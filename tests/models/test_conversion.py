import json
import struct

import gguf
import numpy as np
import pytest
from gguf.vocab import bytes_to_unicode

from thinkstrict.errors import ModelError
from thinkstrict.models import conversion, importer
from thinkstrict.models.entries import Model, Safetensors
from thinkstrict.models.store import fetch, present

REPO = "me/tiny"
MODEL = Model(name="tiny", sources=(Safetensors(safetensors=REPO, quantise="Q8_0"),))
TOKENS = [*bytes_to_unicode().values(), "ab", "<|im_end|>", "<think>"]
CONFIG = {
    "model_type": "llama",
    "vocab_size": len(TOKENS),
    "num_hidden_layers": 1,
    "max_position_embeddings": 64,
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "rope_theta": 10000,
    "rms_norm_eps": 1e-5,
}
SHAPES = {
    "model.embed_tokens.weight": (len(TOKENS), 32),
    "model.norm.weight": (32,),
    **{f"model.layers.0.{name}_layernorm.weight": (32,) for name in ("input", "post_attention")},
    **{f"model.layers.0.mlp.{name}_proj.weight": (32, 32) for name in ("gate", "up", "down")},
    **{f"model.layers.0.self_attn.{name}_proj.weight": (32, 32) for name in "qo"},
    **{f"model.layers.0.self_attn.{name}_proj.weight": (16, 32) for name in "kv"},
}


def safetensors(names):
    """Row i of each tensor holds the number i."""
    header, data = {}, b""
    for name in names:
        rows = np.indices(SHAPES[name], dtype=np.float32)[0]
        content = (rows.view(np.uint32) >> 16).astype(np.uint16).tobytes()
        header[name] = {"dtype": "BF16", "shape": SHAPES[name], "data_offsets": [len(data), len(data) + len(content)]}
        data += content
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def checkpoint(sharded=False, **config):
    added = [{"id": 257, "content": "<|im_end|>", "special": True}, {"id": 258, "content": "<think>", "special": False}]
    vocab = {token: number for number, token in enumerate(TOKENS[:257])}
    files = {
        "config.json": CONFIG | config,
        "tokenizer.json": {"model": {"vocab": vocab, "merges": [["a", "b"]]}, "added_tokens": added},
        "tokenizer_config.json": {"eos_token": "<|im_end|>", "bos_token": None},
        "chat_template.jinja": b"{{ messages }}",
    }
    if sharded:
        places = {name: f"{number % 2}.safetensors" for number, name in enumerate(SHAPES)}
        files["model.safetensors.index.json"] = {"weight_map": places}
        files |= {file: safetensors(name for name in SHAPES if places[name] == file) for file in places.values()}
    else:
        files["model.safetensors"] = safetensors(SHAPES)
    return {name: data if isinstance(data, bytes) else json.dumps(data).encode() for name, data in files.items()}


def publish(hub, files):
    hub.files = {f"{REPO}/{name}": content for name, content in files.items()}


@pytest.fixture(autouse=True)
def admit_the_tiny_vocabulary(monkeypatch):
    monkeypatch.setitem(importer._ARCHITECTURES, ("llama", len(TOKENS)), importer._ARCHITECTURES["llama", 49152])


def test_safetensors_become_a_quantised_gguf_and_nothing_else_is_kept(hub, home):
    publish(hub, checkpoint(sharded=True))
    path = fetch(MODEL)
    assert [file for file in home.rglob("*") if file.is_file() and file.suffix != ".lock"] == [path]

    reader = gguf.GGUFReader(path)
    tensors = {tensor.name: tensor for tensor in reader.tensors}
    assert len(tensors) == len(SHAPES)
    assert tensors["blk.0.attn_q.weight"].tensor_type == gguf.GGMLQuantizationType.Q8_0

    def rows(name):
        return gguf.dequantize(tensors[name].data, tensors[name].tensor_type)[:, 0].round().tolist()

    assert rows("blk.0.attn_k.weight") == [0, 4, 1, 5, 2, 6, 3, 7, 8, 12, 9, 13, 10, 14, 11, 15]
    assert rows("blk.0.attn_q.weight")[:16] == rows("blk.0.attn_k.weight")
    assert rows("blk.0.attn_v.weight") == list(range(16))
    assert tensors["output_norm.weight"].data.tolist() == list(range(32))

    def tokeniser(key):
        return reader.fields[f"tokenizer.{key}"].contents()

    assert (tokeniser("ggml.tokens"), tokeniser("ggml.merges")) == (TOKENS, ["a b"])
    assert tokeniser("ggml.token_type")[-2:] == [gguf.TokenType.CONTROL, gguf.TokenType.USER_DEFINED]
    assert (tokeniser("ggml.eos_token_id"), tokeniser("ggml.add_bos_token")) == (257, False)
    assert tokeniser("chat_template") == "{{ messages }}"


def test_a_checkpoint_in_the_users_hub_cache_is_imported_offline_and_left_there(hub, put_in_hub_cache):
    paths = [put_in_hub_cache(REPO, name, content) for name, content in checkpoint().items()]
    assert fetch(MODEL) == present(MODEL)
    assert hub.requests == 0
    assert all(path.exists() for path in paths)


def test_an_interrupted_quantisation_resumes_without_another_download(hub, monkeypatch):
    def interrupted(_source, target, _kind):
        target.write_bytes(b"GGUF")
        raise KeyboardInterrupt

    publish(hub, checkpoint())
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(conversion, "_quantise", interrupted)
        fetch(MODEL)
    assert present(MODEL) is None
    hub.files = {}
    assert len(gguf.GGUFReader(fetch(MODEL)).tensors) == len(SHAPES)


def test_a_failed_quantisation_is_an_error_and_no_model(hub):
    files = checkpoint()
    files["model.safetensors"] = files["model.safetensors"][:-64] + b"\xc0\x7f" * 32  # NaN
    publish(hub, files)
    with pytest.raises(ModelError, match="quantiser ended with status"):
        fetch(MODEL)
    assert present(MODEL) is None


def test_a_cut_checkpoint_is_named(put_in_hub_cache):
    for name, content in checkpoint().items():
        put_in_hub_cache(REPO, name, content[:-100] if name == "model.safetensors" else content)
    with pytest.raises(ModelError, match=r"model\.safetensors is cut short or damaged; delete it"):
        fetch(MODEL)


@pytest.mark.parametrize("config", [{"model_type": "qwen3"}, {"vocab_size": 32000}, {"rope_scaling": {"factor": 2}}])
def test_another_architecture_is_refused_before_its_weights_are_downloaded(hub, config):
    publish(hub, checkpoint(**config))
    with pytest.raises(ModelError, match="give a ready GGUF"):
        fetch(MODEL)
    assert list(hub.sent) == [f"{REPO}/config.json"]

import re
from pathlib import Path

import pytest

from thinkstrict.errors import ModelError
from thinkstrict.models.catalog import ThinkingTags, load_catalog

MINE = """version = 1
default = "mine"

[models.mine]
sources = [{ path = "weights/mine.gguf" }, { repo = "me/mine", file = "mine.gguf" }]
chat_template = "mine.jinja"
thinking = { open = "<thinking>", close = "</thinking>" }
"""


def catalog_of(home, text):
    (home / "models.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_catalog()


def test_the_default_is_smollm3_with_its_publishers_sampling():
    model = load_catalog().resolve(None)
    assert (model.name, model.ctx, model.gpu_layers, model.budget) == ("smollm3-3b", None, "auto", 2048)
    assert model.sampling.model_dump(exclude_none=True) == {"temperature": 0.6, "top_p": 0.95}


def test_a_users_file_adds_models_with_paths_relative_to_itself(home):
    catalog = catalog_of(home, MINE)
    model = catalog.resolve(None)
    assert (model.sources[0].path, model.chat_template) == (home / "weights/mine.gguf", home / "mine.jinja")
    assert model.thinking == ThinkingTags(open="<thinking>", close="</thinking>")
    assert "smollm2-135m" in catalog.models


def test_an_entry_of_the_same_name_changes_only_the_keys_it_gives(home):
    shipped = load_catalog().resolve("smollm3-3b")
    model = catalog_of(home, "[models.smollm3-3b]\nctx = 4096\nsampling.temperature = 1").resolve("smollm3-3b")
    assert (model.ctx, model.budget, model.sources) == (4096, shipped.budget, shipped.sources)
    assert model.sampling.model_dump(exclude_none=True) == {"temperature": 1, "top_p": 0.95}


def test_a_named_config_replaces_the_one_in_the_home(home, tmp_path):
    catalog_of(home, MINE)
    (tmp_path / "other.toml").write_text('default = "smollm2-135m"')
    catalog = load_catalog(tmp_path / "other.toml")
    assert catalog.default == "smollm2-135m"
    assert "mine" not in catalog.models


def test_a_named_config_must_exist(tmp_path):
    with pytest.raises(ModelError, match=r"absent\.toml can't be read"):
        load_catalog(tmp_path / "absent.toml")


def test_a_byte_order_mark_and_crlf_change_nothing(home):
    assert catalog_of(home, "\ufeff" + MINE.replace("\n", "\r\n")) == catalog_of(home, MINE)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("defualt = 'x'", "defualt: unknown key; did you mean default?"),
        ("default = 'x'", "default: no model is named 'x'"),
        ("default = ''", "default: no model is named ''"),
        ("version = 2\nnew = 1", "version: is 2, and this thinkstrict reads only version = 1"),
        ("[models.x]\nsorces = []", "models.x.sorces: unknown key; did you mean sources?"),
        ("[models.x]\nctx = 1", "models.x.sources: is missing"),
        ("[models.x]\nsources = []", "models.x.sources: give at least one source"),
        ("[models.x]\nsources = 'x.gguf'", "models.x.sources: should be a list"),
        ("[models.x]\nsources = ['x.gguf']", "models.x.sources[0]: a source is a table with"),
        ("[models.x]\nsources = [{repo = 'a/b'}]", "models.x.sources[0].file: is missing"),
        ("[models.x]\nsources = [{repo = 'b', file = 'c.gguf'}]", "sources[0].repo: write a Hugging Face repository"),
        ("[models.x]\nsources = [{repo = 'a/b', file = '../c.gguf'}]", "sources[0].file: write the path of a .gguf"),
        ("[models.x]\nsources = [{repo = 'a/b', file = 'c-00002-of-00002.gguf'}]", "a GGUF in several parts"),
        ("[models.x]\nsources = [{safetensors = 'a/b', quantise = 'Q9'}]", "sources[0].quantise: should be 'Q4_0'"),
        ("[models.smollm3-3b]\ngpu_layers = 'all'", 'gpu_layers: should be "auto", a number of layers, or -1 for all'),
        ("[models.smollm3-3b]\nkv_type = 'q8'", "kv_type: should be 'f16', 'q8_0' or 'q4_0'"),
        ("[models.smollm3-3b]\nctx = '8k'", "models.smollm3-3b.ctx: should be a valid integer (found '8k')"),
        ("[models.smollm3-3b]\ntemperature = 1", "temperature: unknown key; write sampling.temperature"),
        ("[models.smollm3-3b]\nsampling.top_p = 95", "sampling.top_p: should be less than or equal to 1"),
        ("[models.smollm3-3b]\nthinking = {open = '<t>'}", "models.smollm3-3b.thinking.close: is missing"),
        ("[models.qwen3.5]\nctx = 1", 'quote a name that has a dot: [models."qwen3.5"]'),
        ("[models]\nx = 1", "models.x: should be a table"),
        ("\n[models.x", "is not valid TOML"),
        ("default = 'x'".encode("utf-16"), "is not UTF-8"),
    ],
)
def test_an_error_names_the_file_the_key_and_the_cause(home, text, said):
    with pytest.raises(ModelError, match=re.escape(said)) as raised:
        catalog_of(home, text)
    assert str(raised.value).startswith(str(home / "models.toml"))


def test_a_path_stands_for_a_model_named_after_the_file(tmp_path, monkeypatch):
    (tmp_path / "Tiny-1.5B.gguf").touch()
    monkeypatch.chdir(tmp_path)
    model = load_catalog().resolve("Tiny-1.5B.gguf")
    assert (model.name, model.sources[0].path) == ("Tiny-1.5B", Path.cwd() / "Tiny-1.5B.gguf")


@pytest.mark.parametrize(("wanted", "said"), [("smol", "one of smollm3-3b, smollm2"), ("x.gguf", "there is no file")])
def test_an_unknown_model_is_refused(wanted, said):
    with pytest.raises(ModelError, match=said):
        load_catalog().resolve(wanted)


def test_the_manuals_example_loads(home):
    page = (Path(__file__).parents[2] / "docs/models.md").read_text("utf-8")
    assert catalog_of(home, re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1]).resolve(None).name == "mine"

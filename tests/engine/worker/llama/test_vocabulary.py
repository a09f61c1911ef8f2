import pytest

from tests.archive import llama_source
from thinkstrict.engine.worker.llama.vocabulary import Vocabulary


@pytest.fixture(scope="module", params=["llama-spm", "phi-3", "qwen2"])
def words(request):
    return Vocabulary.of_file(llama_source() / "models" / f"ggml-vocab-{request.param}.gguf")


@pytest.mark.parametrize("text", ["legs", " legs", "   legs", '{"é🌿":\n', "\n", " ", "<s> <|im_end|> <|end|>"])
def test_text_becomes_ordinary_tokens_with_exactly_its_bytes(words, text):
    tokens = words.encode_text(text)
    assert b"".join(words.pieces[token] for token in tokens) == text.encode()
    assert not set(tokens) & set(words.specials.values())


def test_markup_keeps_its_special_tokens(words):
    assert words.encode_markup(words.pieces[words.end].decode()) == [words.end]

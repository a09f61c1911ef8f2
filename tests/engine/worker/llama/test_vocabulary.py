import pytest

from tests.archive import archived_vocabulary


@pytest.fixture(scope="module", params=["llama-spm", "phi-3", "qwen2"])
def words(request):
    return archived_vocabulary(request.param)


@pytest.mark.parametrize("text", ["legs", " legs", "   legs", '{"é🌿":\n', "\n", " ", "<s> <|im_end|> <|end|>"])
def test_text_becomes_ordinary_tokens_with_exactly_its_bytes(words, text):
    tokens = words.encode_text(text)
    assert b"".join(words.pieces[token] for token in tokens) == text.encode()
    assert not set(tokens) & set(words.specials.values())


def test_markup_keeps_its_special_tokens(words):
    assert words.encode_markup(words.pieces[words.end].decode()) == [words.end]

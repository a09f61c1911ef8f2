"""`echo` with `logprobs`, as evaluation harnesses use it."""

import pytest

from tests.scripted import Says, babbles, tagged
from tests.servers import chunks, scripted_server


def scored(server, prompt, **fields):
    body = {"prompt": prompt, "echo": True, "logprobs": 1, "max_tokens": 1, "temperature": 0} | fields
    reply = server.http.post("/v1/completions", json=body)
    assert reply.status_code == 200, reply.text
    return chunks(reply) if fields.get("stream") else reply.json()["choices"]


@pytest.mark.parametrize("recurrent", [False, True])
def test_a_prompts_scores_are_those_that_it_had_as_a_reply_even_when_it_is_cached(recurrent):
    with scripted_server(tagged(), babbles, recurrent=recurrent) as server:
        [written] = scored(server, "Go: ", echo=False, max_tokens=80, regex="[c-z]{80}")
        for _ in range(2):
            [read] = scored(server, "Go: " + written["text"], max_tokens=0)
            assert read["text"] == "Go: " + written["text"]
            assert read["logprobs"]["token_logprobs"][0] is read["logprobs"]["top_logprobs"][0] is None
            assert read["logprobs"]["token_logprobs"][4:] == written["logprobs"]["token_logprobs"]
            assert read["logprobs"]["text_offset"] == list(range(84))


def test_token_ids_score_as_their_text_does_alone_in_a_list_and_streamed():
    words = tagged()
    with scripted_server(words, Says("!" * 99)) as server:
        [text] = scored(server, "né ici")
        tokens = words.spell("né ici".encode())
        for each in (*scored(server, tokens), *scored(server, [tokens, tokens])):
            assert (each["text"], each["logprobs"]["tokens"]) == ("né ici!", text["logprobs"]["tokens"])
        assert text["logprobs"]["text_offset"] == [0, 1, 1, 2, 3, 4, 5, 6]
        pieces = [chunk["choices"][0].get("logprobs") for chunk in scored(server, "né ici", stream=True)]
        assert [offset for each in pieces if each for offset in each["text_offset"]] == [0, 1, 1, 2, 3, 4, 5, 6]
        assert scored(server, tokens, logprobs=None)[0]["text"] == "né ici!"
        assert "prompt: this model's tokens" in server.http.post("/v1/completions", json={"prompt": [10**7]}).text


def test_the_end_of_text_has_an_entry_since_a_harness_drops_the_last():
    with scripted_server(tagged(), Says()) as server:
        assert scored(server, "xy")[0]["logprobs"]["tokens"] == ["x", "y", ""]


def test_the_real_model_finds_a_true_sentence_likelier(small):
    true, false = scored(small, ["The capital of France is Paris", "The capital of France is Rome"], max_tokens=0)
    assert true["logprobs"]["token_logprobs"][-1] > false["logprobs"]["token_logprobs"][-1] + 3

def test_without_the_prompt_cache_a_seeded_reply_repeats_exactly(small):
    prompts = [
        f"{topic} " + "Say what you know, and take your time over it. " * 7 for topic in ("Owls.", "Tides.", "Rust.")
    ]
    fields = {"seed": 5, "draft": False, "cache_prompt": False, "think": False, "max_tokens": 12, "logprobs": True}
    replies = [small.chat(prompt, **fields) for prompt in prompts * 2]
    assert [reply["usage"]["prompt_tokens_details"]["cached_tokens"] for reply in replies] == [0] * 6
    assert [reply["logprobs"] for reply in replies[:3]] == [reply["logprobs"] for reply in replies[3:]]
    assert replies[0]["thinkstrict"]["ignored"] == []

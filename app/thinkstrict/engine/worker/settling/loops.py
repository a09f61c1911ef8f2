"""Notices a thought that has fallen into a loop."""

_LEAST_TOKENS = 128
_LEAST_ROUNDS = 3
_LONGEST_ROUND = 512


def is_looping(tokens: list[int]) -> bool:
    """Whether the tokens end in one passage, repeated exactly. A thought often says a thing twice, and then goes on."""
    for period in range(1, min(_LONGEST_ROUND, len(tokens) // _LEAST_ROUNDS) + 1):
        length = max(_LEAST_TOKENS, _LEAST_ROUNDS * period)
        may_repeat = length <= len(tokens) and tokens[-1] == tokens[-1 - period]
        if may_repeat and tokens[-length:-period] == tokens[period - length :]:
            return True
    return False

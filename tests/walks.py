"""Writes random texts under a grammar, byte by byte, as llama.cpp's matcher allows."""

from tests.vocabularies import matcher

# The matcher lets overlong UTF-8 through, which the engine's decoder stops.
_LEAST_SECOND_BYTE = {0xE0: 0xA0, 0xF0: 0x90}
_FAVOURITES = b'abc012-.@:/"\\,]}'
_CLOSERS = b'"}],'


class DeadEndError(AssertionError):
    pass


def walks(gbnf, rng, count, patience=60, limit=1500):
    """Up to `count` whole texts. After `patience` bytes a walk heads for an end; one that finds none is dropped."""
    start = matcher(gbnf)
    texts = (_walk(start.clone(), rng, rng.randint(0, patience), limit) for _ in range(count))
    return [text for text in texts if text is not None]


def _walk(position, rng, patience, limit):
    data = bytearray()
    while len(data) < limit:
        least = _LEAST_SECOND_BYTE.get(data[-1], 0) if data else 0
        allowed = [byte for byte in position.next_bytes() if byte >= least]
        hurried = len(data) >= patience
        if position.can_end() and (not allowed or hurried or rng.random() < 0.3):
            return data.decode()
        if not allowed:
            raise DeadEndError(f"nothing can follow {bytes(data)!r}")
        closers = [byte for byte in _CLOSERS if byte in allowed]
        if hurried and closers and rng.random() < 0.8:
            allowed = closers[:1]
        elif len(allowed) > 16 and rng.random() < 0.7:
            allowed = [byte for byte in _FAVOURITES if byte in allowed] or allowed
        data.append(rng.choice(allowed))
        position.feed(data[-1:])
    return None

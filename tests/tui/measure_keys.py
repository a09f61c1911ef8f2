"""Times keys, from the press to the letter on the terminal, at rest and while a long thought streams fast.

Run it with `python -m tests.tui.measure_keys`.
"""

import itertools
import random
import statistics
import tempfile
import time

import numpy as np
import psutil

from tests.scripted import OPENS_THOUGHT, tagged
from tests.servers import scripted_server
from tests.tui.terminal import chat_command

TOKENS, RATE = 5000, 300
WORDS = tuple(f" {start}{end}" for start in ("th", "wh", "sp", "gr", "cl") for end in ("ink", "at", "ound", "ee", "ow"))


class Ponders:
    """Wants TOKENS random words with no line break, which is the hardest text to wrap, at RATE a second."""

    def __init__(self):
        self.engine = self.first = self.began = self.ended = None

    def __call__(self, words, tokens, slot):
        if self.first is None:
            self.first, self.began = len(tokens), time.monotonic()
        place = len(tokens) - self.first
        self.engine.pause = max(self.began + place / RATE - time.monotonic(), 0.0002)
        if place >= TOKENS:
            self.ended = self.ended or time.monotonic()
        logits = np.zeros(words.size, dtype=np.float32)
        logits[words.end if place >= TOKENS else words.spell(random.Random(place).choice(WORDS).encode())[0]] = 40
        return logits


def delays(terminal, letters, going):
    for _ in itertools.takewhile(going, itertools.count()):
        letter, pressed = next(letters), time.monotonic()
        terminal.type(letter)
        terminal.sees(letter)
        yield 1000 * (time.monotonic() - pressed)
        while (rest := pressed + 0.13 - time.monotonic()) > 0:
            terminal.read(rest)


def summary(times):
    slow = statistics.quantiles(times, n=20)[-1]
    return f"{len(times)} keys: median {statistics.median(times):.0f} ms, 95% {slow:.0f} ms, worst {max(times):.0f} ms"


def measure(size):
    script, letters = Ponders(), map(chr, itertools.count(0x4E00))  # letters that nothing else on the screen has
    with (
        scripted_server(tagged(*WORDS), script, template=OPENS_THOUGHT, context=8192, chunk=512) as server,
        tempfile.TemporaryDirectory() as home,
        chat_command(home, "--url", server.url, size=size) as terminal,
    ):
        script.engine = server.engine
        terminal.sees("Help")
        print(f"{size[0]}x{size[1]} at rest,", summary(list(delays(terminal, letters, lambda count: count < 30))))
        terminal.type("\r")
        while not script.began:
            terminal.read(0.01)
        process = psutil.Process(terminal.process.pid)
        process.cpu_percent()
        times = list(delays(terminal, letters, lambda _: not script.ended))
        rate = TOKENS / (script.ended - script.began)
        print(f"  at {rate:.0f} tokens a second, {summary(times)}; {process.cpu_percent():.0f}% of a core")


if __name__ == "__main__":
    for size in [(80, 24), (160, 48)]:
        measure(size)

"""Fuzzes the GBNF, regex or schema compiler.

Each input must either raise a `GrammarError`, or give a grammar that loads in llama.cpp's matcher and survives a
random walk.

python -m scripts.trials.fuzz gbnf|regex|schema --seconds 600
"""

import argparse
import multiprocessing
import random
import signal
import sys
import time
import traceback
from collections.abc import Callable, MutableSequence
from typing import Any

import grammars
from scripts.trials import inputs
from scripts.trials.subject import cap_memory, small_model
from thinkstrict.engine.worker.llama.matcher import Matcher
from thinkstrict.engine.worker.llama.vocabulary import Vocabulary

READERS: dict[str, tuple[Callable[[random.Random], Any], Callable[[Any], grammars.Grammar]]] = {
    "gbnf": (inputs.gbnf, grammars.compile_gbnf),
    "regex": (inputs.regex, grammars.compile_regex),
    "schema": (inputs.schema, grammars.compile_schema),
}
_HANG_SECONDS = 20  # of CPU time, for one input
_WALK = 40
_SEED, _LOADED, _FAULTS = range(3)


def attempt(reader: str, seed: int, vocabulary: Vocabulary) -> bool:
    """Returns whether the input compiled. Any exception that it raises is a bug."""
    make, compile = READERS[reader]
    rng = random.Random(seed)
    try:
        grammar = compile(make(rng))
    except grammars.GrammarError:
        return False
    position, text = Matcher.load(vocabulary, grammar.gbnf), b""
    while len(text) < _WALK and not (position.can_end() and rng.random() < 0.3):
        plain = [byte for byte in position.next_bytes() if byte < 128]
        if not plain:
            break
        text += bytes([rng.choice(plain)])
        position.feed(text[-1:])
    if position.can_end():
        grammars.find_fault(grammar, text.decode())
    return True


def _fuzz(reader: str, counts: MutableSequence[int], until: float) -> None:
    cap_memory()
    vocabulary = Vocabulary.of_file(small_model())
    while time.time() < until:
        signal.setitimer(signal.ITIMER_PROF, _HANG_SECONDS)  # SIGPROF kills the process, even inside llama.cpp
        try:
            counts[_LOADED] += attempt(reader, counts[_SEED], vocabulary)
        except Exception:
            _report(reader, counts, traceback.format_exc(limit=-3))
        counts[_SEED] += 1


def _report(reader: str, counts: MutableSequence[int], fault: str) -> None:
    counts[_FAULTS] += 1
    print(f"seed {counts[_SEED]}: {READERS[reader][0](random.Random(counts[_SEED]))!a:.600}\n{fault:.1500}", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reader", choices=READERS)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    counts: Any = multiprocessing.RawArray("q", [options.first_seed, 0, 0])
    until = time.time() + options.seconds
    while time.time() < until:
        child = multiprocessing.Process(target=_fuzz, args=(options.reader, counts, until), daemon=True)
        child.start()
        child.join()
        if child.exitcode:
            _report(options.reader, counts, "it hung" if child.exitcode == -signal.SIGPROF else "it crashed")
            counts[_SEED] += 1
    tried = counts[_SEED] - options.first_seed
    print(f"{options.reader}: {tried:,} inputs, {counts[_LOADED]:,} compiled, {counts[_FAULTS]} faults")
    return int(counts[_FAULTS] > 0)


if __name__ == "__main__":
    sys.exit(main())

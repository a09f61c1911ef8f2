"""DFA minimisation: finds the states that accept the same texts."""

from collections.abc import Sequence

from grammars.chars import Chars, partition


def equivalent_states(edges: Sequence[Sequence[tuple[Chars, int]]], accepting: Sequence[bool]) -> list[int]:
    """A block number for each state, by Hopcroft's refinement. Every state must be able to reach acceptance.

    A label is a bit mask over character classes, so one pass over a block's incoming edges splits on all of them.
    """
    labels = list({chars for row in edges for chars, _ in row})
    mask_of = dict(zip(labels, partition(labels)[1], strict=True))
    incoming: list[list[tuple[int, int]]] = [[] for _ in edges]
    for source, row in enumerate(edges):
        for chars, target in row:
            incoming[target].append((source, mask_of[chars]))

    block_of = [int(accepts) for accepts in accepting]
    blocks = [{state for state, block in enumerate(block_of) if block == number} for number in (0, 1)]
    waiting = {0, 1}
    while waiting:
        entering: dict[int, int] = {}
        for target in blocks[waiting.pop()]:
            for source, mask in incoming[target]:
                entering[source] = entering.get(source, 0) | mask
        groups: dict[tuple[int, int], list[int]] = {}
        for source, mask in entering.items():
            groups.setdefault((block_of[source], mask), []).append(source)
        for (old, _), states in groups.items():
            if len(states) == len(blocks[old]):
                continue
            new = len(blocks)
            blocks[old].difference_update(states)
            blocks.append(set(states))
            for state in states:
                block_of[state] = new
            waiting.add(new if old in waiting or len(states) <= len(blocks[old]) else old)
    return block_of

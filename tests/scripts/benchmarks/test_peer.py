from pathlib import Path

import pytest

from scripts.benchmarks.harness.peer import both_commands


@pytest.mark.parametrize(
    ("streams", "slots", "flags"), [(1, "4", []), (16, "16", ["--parallel", "16", "--kv-unified"])]
)
def test_both_servers_get_as_many_slots_and_never_fewer_than_llama_servers_default(streams, slots, flags):
    ours, other = both_commands(Path("llama-server"), Path("model.gguf"), streams)
    assert ours[ours.index("--parallel") + 1] == slots
    assert other[other.index("--port") + 2 :] == flags

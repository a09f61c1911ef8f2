"""Compares what the planner expects of a layout with the buffers that llama.cpp reports when it really loads it.

As a program, it prints that for the JSON list of `[path, layout]` on its command line, on the GPUs that it finds.
"""

import json
import re
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path

import llama_cpp

from thinkstrict.engine.protocol.model import Settings
from thinkstrict.engine.worker.fitting.planner import MIB, RAM, Layout
from thinkstrict.engine.worker.llama import devices, library
from thinkstrict.engine.worker.llama.dry_runs import DryRuns
from thinkstrict.engine.worker.llama.memory import checkpoint_room
from thinkstrict.engine.worker.llama.parameters import most_outputs, open_context, open_model

ROUNDING = 0.15  # the log gives MiB to two places, for each of several buffers


def planned_and_reported(settings, layout):
    """MiB by place, without the checkpoints, which are not llama.cpp's."""
    gpus, log = devices.gpus(), []
    with closing(DryRuns(settings, gpus)) as sizes:
        planned = Counter({place: sum(need) / MIB for place, need in sizes.needs(layout).items()})
    keep = llama_cpp.llama_log_callback(lambda level, text, _: log.append(text.decode(errors="replace")))
    llama_cpp.llama_log_set(keep, None)
    try:
        model = open_model(settings.path, layout, gpus, sizes.layers, dry=False)
        context = open_context(model, settings, layout, threads=1, whole_tile=0)
        # The buffer for logits starts with a row for each slot, and grows to the widest pass.
        growth = most_outputs(settings, layout) / llama_cpp.llama_n_seq_max(context)
        llama_cpp.llama_free(context)
        planned[RAM] -= checkpoint_room(model) / MIB
        llama_cpp.llama_model_free(model)
    finally:
        library.start.cache_clear()
        library.start()
    reported = Counter()
    for buffer, kind, size in re.findall(r": +(\S+) +(\w+) buffer size = +([\d.]+) MiB", "".join(log)):
        place = next((gpu.name for gpu in gpus if buffer.startswith(gpu.name)), RAM)
        reported[place] += float(size) * (growth if kind == "output" else 1)
    return {place: (planned[place], reported[place]) for place in planned}


def assert_close(compared):
    for planned, reported in compared.values():
        assert reported - ROUNDING <= planned <= 1.15 * reported + ROUNDING, compared


if __name__ == "__main__":
    cases = json.loads(sys.argv[1])
    print(json.dumps([planned_and_reported(Settings(Path(path)), Layout(*layout)) for path, layout in cases]))

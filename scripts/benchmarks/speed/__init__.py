"""Times thinkstrict against llama-server: one GGUF, the same prompts, fresh servers, requests interleaved.

    python -m scripts.benchmarks speed RESULTS.jsonl            every job once, then two jobs twice more for variance
    python -m scripts.benchmarks speed RESULTS.jsonl --quick    two jobs, answer only
    python -m scripts.benchmarks speed RESULTS.jsonl --free     free text only

The measure is wall time to a valid answer. Results are appended to RESULTS.jsonl, and an interrupted run resumes
from that file.
"""

import argparse
import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from grammars import compile_schema, find_fault
from scripts.benchmarks.harness.client import Json, Server, all_running
from scripts.benchmarks.harness.model import add_model_option, model_file
from scripts.benchmarks.harness.peer import DEFAULTS, NGRAMS, OURS, add_peer_option, both_commands
from scripts.benchmarks.harness.results import Results
from scripts.benchmarks.speed import report
from scripts.benchmarks.speed.jobs import FREE_TEXT, HELD_OUT, JOBS, TUNED_ON, Job
from scripts.benchmarks.speed.report import ANSWER, BEST, FREE, THOUGHT, TOGETHER, UNDRAFTED

SPREAD = (TUNED_ON[0], HELD_OUT[0])
Trial = tuple[str, tuple[Job, ...]]  # a row of the table, and the jobs that are sent at once


def rounds(quick: bool, free_only: bool, streams: int) -> Iterator[tuple[list[str], list[Trial]]]:
    """Yields each round's servers and trials. Every round starts fresh servers, and sends each prompt only once."""
    everyone = [OURS, DEFAULTS, BEST]
    if quick:
        yield everyone, [(ANSWER, (job,)) for job in TUNED_ON[:2]]
        return
    free: list[Trial] = [(FREE, (Job(f"free {n}", prompt, {}),)) for n, prompt in enumerate(FREE_TEXT)]
    if free_only:
        yield [OURS, DEFAULTS], free
        return
    yield [*everyone, UNDRAFTED], [(ANSWER, (job,)) for job in JOBS]
    yield [OURS, DEFAULTS], free
    yield [*everyone, UNDRAFTED], [(THOUGHT, (job,)) for job in JOBS]
    crowd = JOBS * -(-streams // len(JOBS))
    yield everyone, [(TOGETHER, crowd[start : start + streams]) for start in range(0, len(crowd), streams)]
    for _ in range(2):
        yield everyone, [(row, (job,)) for row in (ANSWER, THOUGHT) for job in SPREAD]


def fields(row: str, who: str) -> Json:
    think = row in (THOUGHT, TOGETHER)
    return {
        "chat_template_kwargs": {"enable_thinking": think},
        "max_tokens": 96 if row == FREE else 512,
        "draft": who != UNDRAFTED,
    } | ({"reasoning_budget_tokens": 128} if think else {})


def measure(server: Server, who: str, row: str, jobs: tuple[Job, ...]) -> Json:
    def ask(job: Job) -> tuple[float, Json]:
        schema = {"response_format": {"type": "json_schema", "json_schema": {"name": job.name, "schema": job.schema}}}
        seconds, reply = server.timed(job.prompt, **fields(row, who), **(schema if job.schema else {}))
        valid = not job.schema or find_fault(compile_schema(job.schema), reply["content"].strip()) is None
        return seconds, reply["timings"] | {"valid": valid}

    with ThreadPoolExecutor(len(jobs)) as pool:
        times, timings = zip(*pool.map(ask, jobs), strict=True)
    return {
        "seconds": max(times),
        "prompt_seconds": max(each["prompt_ms"] for each in timings) / 1000,
        "tokens": sum(each["predicted_n"] for each in timings),
        "passes": max(each.get("passes", each["predicted_n"] - each.get("draft_n_accepted", 0)) for each in timings),
        "valid": all(each["valid"] for each in timings),
        "megabytes": server.megabytes(),
    }


def run_round(number: int, commands: dict[str, list[str]], trials: list[Trial]) -> Iterator[Json]:
    with all_running(commands) as started:
        for turn, (row, jobs) in enumerate(trials):
            names = list(started)
            for who in names[turn % len(names) :] + names[: turn % len(names)]:
                if not turn or row != trials[turn - 1][0]:  # caches the chat template's shared preamble
                    started[who].timed("Hello.", **fields(row, who) | {"max_tokens": 2})
                place = {"round": number, "row": row, "jobs": [job.name for job in jobs], "who": who}
                yield place | measure(started[who], who, row, jobs)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", type=Path)
    add_model_option(parser)
    add_peer_option(parser)
    parser.add_argument("--streams", type=int, default=4, help="concurrent requests in the row `several at once`")
    parser.add_argument("--quick", action="store_true", help="two jobs, answer only")
    parser.add_argument("--free", action="store_true", help="free text only")
    parser.add_argument("--chart", type=Path, help="write a chart to this SVG file")


def run(options: argparse.Namespace) -> None:
    own, other = both_commands(options.peer, model_file(options.model), options.streams)
    commands = {OURS: own, UNDRAFTED: own, DEFAULTS: other, BEST: [*other, *NGRAMS]}

    results = Results(options.results)
    for number, (names, trials) in enumerate(rounds(options.quick, options.free, options.streams)):
        done = {(each["row"], *each["jobs"]) for each in results.all if each["round"] == number}
        left = [(row, jobs) for row, jobs in trials if (row, *(job.name for job in jobs)) not in done]
        trial: list[Json] = []
        for result in run_round(number, {who: commands[who] for who in names}, left) if left else ():
            print(json.dumps(result), flush=True)
            trial.append(result)
            if len(trial) == len(names):  # save a trial only once every server has run it
                results.add(trial)
                trial = []
    print(report.tables(results.all))
    if options.chart:
        options.chart.write_text(report.chart(results.all))

"""Records whole thoughts with their trial answers. The scheduler runs in this process, so that no trial can win."""

import sys
from collections import defaultdict
from dataclasses import asdict
from unittest import mock

from scripts.benchmarks.harness.client import Json
from scripts.benchmarks.harness.results import Results
from scripts.benchmarks.settle.cases import Case
from thinkstrict.engine.protocol.events import Answer, Done, Event, Failed, Thought, Trial
from thinkstrict.engine.protocol.model import Settings
from thinkstrict.engine.worker.decoding.constrained import ConstrainedAnswer
from thinkstrict.engine.worker.llama.model import LlamaBackend
from thinkstrict.engine.worker.scheduling import writing
from thinkstrict.engine.worker.scheduling.scheduler import Scheduler
from thinkstrict.engine.worker.settling.trials import Trials
from thinkstrict.models.catalog import load_catalog
from thinkstrict.models.store import fetch
from thinkstrict.prompt.prompter import Prompter
from thinkstrict.server.dialects.chat import ChatBody
from thinkstrict.trust.verdict import Appraisal

_LEAST_GAP, _GAP_PER_TOKEN = 40, 1.75  # in tokens of thought. Trials are closer than in use, to try any schedule


class _Recorder(Trials):
    def __init__(self, thought_limit: int) -> None:
        super().__init__(thought_limit, drafts=True)
        self.seen: list[Json] = []

    def end(self, answer: ConstrainedAnswer, trial: Appraisal | None, thought_tokens: int) -> tuple[Trial | None, bool]:
        self.draft = answer.state.tokens
        self._due = thought_tokens + max(_LEAST_GAP, round(_GAP_PER_TOKEN * answer.length))
        self.seen.append({"after": thought_tokens, "tokens": answer.length, "text": None})
        if trial:
            self.seen[-1] |= {"text": trial.text, "fields": [asdict(each) for each in trial.fields]}
        return None, False


def record(name: str, cases: list[Case], parallel: int, results: Results) -> None:
    model = load_catalog().resolve(name)
    backend = LlamaBackend(Settings(fetch(model), context=parallel * cases[0].context, parallel=parallel))
    prompter = Prompter(backend.info, sampling=model.sampling.model_dump(exclude_none=True))
    recorders = {case.number: _Recorder(case.budget) for case in cases}
    texts: defaultdict[tuple[int, type], str] = defaultdict(str)

    def take(number: int, event: Event) -> None:
        match event:
            case Thought(text) | Answer(text):
                texts[number, type(event)] += text
            case Failed(_, message):
                sys.exit(f"case {number}: {message}")
            case Done(reason, usage, ended_by):
                answer = texts[number, Answer] if reason == "stop" else None
                trace = {"case": number, "thought": texts[number, Thought], "ended_by": ended_by, "text": answer}
                results.add([trace | {"usage": asdict(usage), "trials": recorders[number].seen}])
                print(f"case {number + 1} is recorded", file=sys.stderr, flush=True)

    scheduler = Scheduler(backend, parallel, take)
    for case in cases:
        body = {"messages": [{"role": "user", "content": case.prompt}]} | case.request(case.budget, settle=True)
        with mock.patch.object(writing, "Trials", return_value=recorders[case.number]):
            scheduler.submit(case.number, prompter.plan(ChatBody.read(body).read_asks().asks[0]).job)
    while scheduler.busy:
        scheduler.admit()
        scheduler.step()

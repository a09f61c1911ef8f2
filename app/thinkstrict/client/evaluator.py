"""`evaluate`: reads the labels, has a run answer those that have no stored reply, and scores that run."""

import contextlib
import json
import re
import tempfile
import time
from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import replace
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self

from thinkstrict.client.asker import Deferred
from thinkstrict.client.options import checked
from thinkstrict.client.request import Request
from thinkstrict.client.runs import Runner, Steps
from thinkstrict.client.session import Session
from thinkstrict.documents.reading import codec
from thinkstrict.errors import ArgumentError, RunError
from thinkstrict.extraction.calibration import Calibration
from thinkstrict.extraction.evaluation.cases import (
    are_files,
    asked_of,
    cases_of,
    corrections_of,
    names_fields,
    prompt_for,
    replies_to,
)
from thinkstrict.extraction.evaluation.evaluating import NO_FAIR_SAMPLE, check_targets, evaluate
from thinkstrict.extraction.evaluation.wording import Evaluation
from thinkstrict.extraction.labelled import Label, is_run, read_labels, store_corrections
from thinkstrict.extraction.labelled_files import FileFinder
from thinkstrict.extraction.rows.template import Template
from thinkstrict.extraction.run import Run
from thinkstrict.extraction.storage import ELSEWHERE, LINES, as_line, beside
from thinkstrict.extraction.task import Task
from thinkstrict.options import EXTRACT_PROMPT, EvaluateOptions, declared, value_of

_OWN = ("output", "run", "against", "precision", "save")  # the options that are not a run's
_CONSTRAINTS = ("regex", "choice", "grammar")
_DIGESTS = ("examples", "files")  # a run stores only those of these options


class Evaluator:
    """It checks all that it can before a model is needed."""

    _source: Run | None  # whose corrections are the labels
    _stored: Run | None  # the replies so far

    def __init__(self, labels: Any, schema: object, prompt: str | None, options: Mapping[str, Any]) -> None:
        if not isinstance(prompt, str | None):
            raise ArgumentError(f"prompt must be a text, not {prompt!r:.80}", "prompt")
        self._options, self._schema, self._prompt = checked(options, EvaluateOptions), schema, prompt
        self._given = labels
        self._own = {name: self._options.pop(name) for name in _OWN if name in self._options}
        self._stack, self._finder = contextlib.ExitStack(), FileFinder()
        self.stop = Future[None]()  # another thread ends the run by giving this a result

    def __enter__(self) -> Self:
        try:
            self._prepare()
        except BaseException:
            self._stack.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @property
    def needs_model(self) -> bool:
        """If not, the replies are those of the model that the stored run names."""
        return not (self._is_as_stored or self._is_answered)

    def evaluation(self, model: Session | Deferred | None) -> Evaluation:
        timing = {"asked": 0, "seconds": 0.0}
        try:
            if self._is_as_stored or (self._is_answered and self._is_stored_task(model)):
                run = self._stored
            else:
                assert model
                timing = self._ask(model)
                run = self._opened(self._path)
        except RunError as error:
            raise RunError(str(error).replace(ELSEWHERE, "choose another --run")) from None
        assert run
        return evaluate(self._cases, run, self._answer_schema, self._own, is_own=self._is_own, timing=timing)

    def _prepare(self) -> None:
        self._open_files()
        self._is_as_stored = self._take_stored_settings()
        stored, source, is_redone = self._stored, self._source, self._options.get("redo")
        self._is_own = bool(stored and source and stored.output.resolve() == source.output.resolve())
        constraint = {name: self._options[name] for name in _CONSTRAINTS if name in self._options}
        request = Request(self._schema, constraint)
        task = Task("batch", "", request.answer_type.json_schema, request.shaping, "")
        self._answer_schema = task.answer_schema
        labels = self._labels()
        self._kind: Literal["batch", "extract"] = "extract" if are_files(labels) else "batch"
        if self._kind == "batch":
            self._prompt = prompt_for(labels, self._prompt) if not self._is_as_stored else self._prompt
        elif self._prompt is None:
            self._prompt = EXTRACT_PROMPT
        self._cases = cases_of(labels, self._prompt or "", self._finder)
        self._replies = replies_to(self._cases, stored) if stored and not is_redone else [None] * len(labels)
        self._is_answered = all(self._replies)
        self._choose_defaults(task, labels)

    def _take_stored_settings(self) -> bool:
        """A run's settings count where no schema is given. Returns whether its replies are all that is to be scored."""
        given, run = self._options, self._stored or self._source
        if run is None:
            return False
        task = run.task
        has_schema = self._schema is not None or any(name in given for name in _CONSTRAINTS)
        has_settings = has_schema or self._prompt is not None or any(declared()[name].decides for name in given)
        if not has_schema:
            self._schema, self._prompt = task.schema, self._prompt or task.prompt or None
            kept = {name: each for name, each in task.options.items() if name not in _DIGESTS}
            self._options = ({"confidence": False, "grounded": False} if task.kind == "extract" else {}) | kept | given
        if given.get("redo") or given.get("model", task.model) != task.model:
            return False
        if "run" in self._own:
            return self._stored is not None and not has_settings
        # The run's own flags, given once more, are no reason to ask again.
        if has_settings and not (run.has_settings and self._asks_as(task)):
            return False
        self._stored = run
        return True

    def _asks_as(self, task: Task) -> bool:
        return not self._runner(_absent(task)).task_for(task.kind, self._prompt or task.prompt).changes(task)

    def _open_files(self) -> None:
        own = self._own
        own |= {name: Path(own[name]).expanduser() for name in own if name != "precision"}
        self._source = None
        if isinstance(self._given, str | PathLike) and is_run(path := Path(self._given).expanduser()):
            store_corrections(path)
            self._source = self._opened(path)
        self._path = own.get("run") or Path(self._stack.enter_context(tempfile.TemporaryDirectory()), "replies.jsonl")
        lines = beside(self._path, LINES) if is_run(self._path) else self._path
        is_begun = any(each.is_file() and each.stat().st_size for each in (lines, self._path))
        self._stored = self._opened(self._path) if is_begun else None
        if self._stored is not None and not self._stored.lines:
            self._stored = None
        if "against" in own:
            own["against"] = self._opened(own["against"])
        if "calibration" in self._options:
            own["calibration"] = Calibration.read(self._options["calibration"])
        check_targets(own)

    def _opened(self, path: Path) -> Run:
        try:
            return self._stack.enter_context(Run(path, is_locked=False))
        except RunError as error:
            raise RunError(str(error).replace(ELSEWHERE, "name the replies of evaluate, extract or batch")) from None

    def _labels(self) -> list[Label]:
        if self._source and not (labels := corrections_of(self._source)):
            raise RunError(f"{self._source.output} has no corrections yet; check some of its values with review")
        if self._source and not self._is_own:  # what was drawn from that run's sure values is no sample of another's
            labels = [replace(each, how=dict.fromkeys(each.how, "accepted")) for each in labels]
        if not self._source:
            needed = Template(self._prompt).fields if self._prompt and names_fields(self._prompt) else ()
            encoding = value_of("encoding", self._options)
            labels = read_labels(self._given, self._answer_schema, needed=needed, encoding=encoding)
        if not (labels := [each for each in labels if each.cells]):
            raise RunError(f"{self._given if isinstance(self._given, str | PathLike) else 'labels'} has no label")
        return labels

    def _choose_defaults(self, task: Task, labels: list[Label]) -> None:
        """Confidence is on, unless the stored replies do without it and so can this evaluation."""
        is_needed = "precision" in self._own or "save" in self._own
        if is_needed and not (task.has_fields and self._options.get("confidence", True)):
            name = "precision" if "precision" in self._own else "save"
            raise ArgumentError(f"{name} needs confidence, and so a schema, a choice or a regex", name)
        are_picked = all(each.how and "sampled" not in each.how.values() for each in labels)
        if "save" in self._own and are_picked and not self._is_own:
            raise ArgumentError(f"save: {NO_FAIR_SAMPLE}", "save")
        if task.has_fields and (is_needed or not self._stored or self._stored.task.options.get("confidence")):
            self._options.setdefault("confidence", True)
        for name in ("page", "attachment"):
            if any(getattr(each.piece, name) for each in self._cases):
                self._options.setdefault("per", name)
        for name in ("per", "passages"):
            if self._kind == "batch" and name in self._options:
                raise ArgumentError(f"{name} is for files, and these labels are of rows", name)

    def _is_stored_task(self, model: Session | Deferred | None) -> bool:
        """Whether the stored replies can be scored as they are. Those that failed get another try, if they can."""
        assert self._stored and self._prompt is not None
        earlier = self._stored.task
        if not self._stored.has_settings:
            return model is None
        task = self._runner(model or _absent(earlier)).task_for(self._kind, self._prompt)
        if changes := task.changes(earlier):
            advice = f"give --redo to answer again, or {ELSEWHERE}"
            raise RunError(f"{self._path} is from a different job: {'; '.join(changes)}. To go on, {advice}")
        return model is None or not any(each and each.error for each in self._replies)

    def _runner(self, model: Session | Deferred) -> Runner:
        runner = Runner(model, self._schema, self._options | {"output": self._path}, is_fair=True)
        runner.stop, runner.is_kept = self.stop, "run" in self._own
        return runner

    def _ask(self, model: Session | Deferred) -> dict[str, Any]:
        """Returns how many inputs were asked, and how long that took once the model was loaded."""
        began = time.monotonic()

        def load() -> Session:
            nonlocal began
            assert isinstance(model, Deferred)
            session, began = model.load(), time.monotonic()
            return session

        runner = self._runner(replace(model, load=load) if isinstance(model, Deferred) else model)
        with contextlib.closing(self._steps(runner)) as steps:
            for _ in steps:
                pass
        return {"asked": runner.asked, "seconds": time.monotonic() - began}

    def _steps(self, runner: Runner) -> Steps:
        assert self._prompt is not None
        if self._kind == "extract":
            return runner.extract(self._files(), self._prompt)
        # A batch goes on only with the rows that it had, so those come first, wherever their labels are now.
        rows = [each.exact_input or {} for each in self._stored.lines] if self._stored else []
        template = Template(self._prompt)
        known = {asked_of(each, template) for each in rows}
        rows += {each.content: each.row for each in self._cases if each.content not in known}.values()
        text = re.sub(r"[^\0-\x7f]", lambda found: json.dumps(found[0])[1:-1], "".join(map(as_line, rows)))
        return runner.batch(BytesIO(text.encode(codec(value_of("encoding", self._options)))), self._prompt)

    def _files(self) -> list[Path]:
        """A label whose content is gone is left out, and the evaluation says so."""
        paths = []
        for case, reply in zip(self._cases, self._replies, strict=True):
            assert case.label.file
            if path := self._finder.find(case.label.file):
                paths.append(path)
            elif not (case.label.file.sha256 or reply):
                raise RunError(f"{case.label.place}: there is no file {case.label.file.path}")
        if not paths:
            raise RunError(f"{self._cases[0].label.place}: this file, like the others, is gone or has changed")
        return paths


def _absent(task: Task) -> Deferred:
    def load() -> Session:
        raise RunError(f"{task.model} is needed; give --model or --url")

    return Deferred(task.model, task.fingerprint, load)

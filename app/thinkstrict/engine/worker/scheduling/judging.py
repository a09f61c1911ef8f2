"""The phase in which an answer is judged. That runs in a thread of its own, so that other streams go on meanwhile."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Generic, TypeVar

from thinkstrict.engine.worker.scheduling.sequence import Phase

Result = TypeVar("Result")


class Judging(Phase, Generic[Result]):
    def __init__(self, work: Callable[[], Result]) -> None:
        self.outcome: Future[Result] = Future()
        threading.Thread(target=self._run, args=(work,), name="judging", daemon=True).start()

    @property
    def finished(self) -> bool:
        return self.outcome.done()

    @property
    def needs_logits(self) -> bool:
        return False

    def _run(self, work: Callable[[], Result]) -> None:
        try:
            self.outcome.set_result(work())
        except Exception as error:  # it fails the job, once the scheduler asks for the result
            self.outcome.set_exception(error)

"""One prompt's way to its reply. If a class's validator refuses the answer, the model is told why and asked again."""

from concurrent.futures import Future
from dataclasses import replace
from typing import Any

import pydantic_core

from thinkstrict.client.request import Request
from thinkstrict.client.session import Session
from thinkstrict.errors import ArgumentError, Error, UnavailableError
from thinkstrict.replies import Prompt, RefusedError, Reply

_AGAIN = "That answer was refused. {}\n\nAnswer again. Use only what was given above, and make nothing up."


def with_refusal(prompt: Prompt, refusal: RefusedError) -> Prompt:
    """The prompt goes on, so its start is cached. What is added is no source, or it could ground an invented value."""
    if isinstance(prompt, str):
        prompt = [{"role": "user", "content": prompt}] if prompt.strip() else []
    messages = pydantic_core.to_jsonable_python(prompt)
    end = len(messages) - 1 if messages and messages[-1].get("role") == "assistant" else len(messages)  # a prefill
    messages[end:end] = [
        {"role": "assistant", "content": refusal.reply.text, "source": False},
        {"role": "user", "content": _AGAIN.format(refusal), "source": False},
    ]
    return list(messages)


class Exchange:
    def __init__(self, session: Session, request: Request, prompt: Prompt | Error) -> None:
        """Sends the request. An error in the prompt's place is the outcome."""
        self._session, self._request = session, request
        self._refusals: list[RefusedError] = []
        self.outcome: Reply[Any] | Error | None = None
        self._send(prompt)

    def settle(self) -> bool:
        """Waits for `future`, and says whether that gave the outcome. If not, there is a new `future`.

        Validators run here, in the caller's thread, so they may ask the model too.
        """
        try:
            self.outcome = self._request.finished(self._noted(self.future.result()))
        except RefusedError as refusal:
            self._refusals.append(refusal)
            if len(self._refusals) > self._request.repairs:
                self.outcome = refusal
            else:
                self._send(with_refusal(self._prompt, refusal))
        except Error as error:  # if a repair does not fit the context, say, the refused answer is the best there is
            self.outcome = error if isinstance(error, UnavailableError) or not self._refusals else self._refusals[-1]
        return self.outcome is not None

    def reply(self) -> Reply[Any]:
        if isinstance(self.outcome, Error):
            raise self.outcome
        assert self.outcome
        return self.outcome

    def _send(self, prompt: Prompt | Error) -> None:
        if not isinstance(prompt, Error):
            try:
                self._prompt, self.future = prompt, self._session.start(self._request, prompt)
                return
            except ArgumentError as error:
                prompt = error
        self.future = Future[Reply[None]]()
        self.future.set_exception(prompt)

    def _noted(self, reply: Reply[None]) -> Reply[None]:
        if not (self._refusals and reply.report):
            return reply
        report = reply.report.copy()
        report["notes"] = [*report["notes"], f"the model was asked again, since {self._refusals[0]}"]
        return replace(reply, notes=tuple(report["notes"]), report=report)

"""Parses and validates a request's JSON body, and turns what is wrong with it into a `RequestError`."""

from typing import Any, Self

import pydantic_core
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from starlette.requests import Request

from thinkstrict.errors import RequestError
from thinkstrict.runtime.limits import too_large
from thinkstrict.server import limits
from thinkstrict.server.fields.sloppy import whole_characters


class Part(BaseModel):
    """An object in a request. A null counts as unset, and unknown keys are kept, since clients send both."""

    model_config = ConfigDict(extra="allow", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, data: Any) -> Any:
        return {key: value for key, value in data.items() if value is not None} if isinstance(data, dict) else data

    @classmethod
    def read(cls, data: Any) -> Self:
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            # A union gives an error for each member. The deepest is about the member that the client meant.
            fault = max(error.errors(), key=lambda fault: len(fault["loc"]))
            place = _error_path(data, fault["loc"], missing=fault["type"] == "missing")
            raise RequestError(f"{place or 'the body'}: {fault['msg'].removeprefix('Value error, ')}", place) from None


def _error_path(data: Any, steps: tuple[int | str, ...], *, missing: bool) -> str:
    """An error's path in the request, such as `messages[0].role`, without the union members that pydantic adds."""
    place = ""
    for step in steps:
        if (isinstance(data, dict) and step in data) or (isinstance(data, list) and isinstance(step, int)):
            data = data[step]  # type: ignore[index]
        elif not (missing and step == steps[-1]):
            continue
        place += f"[{step}]" if isinstance(step, int) else f".{step}"
    return place.lstrip(".")


def parse_json(text: str | bytes, name: str) -> Any:
    limits.refuse_many_values(data := text.encode() if isinstance(text, str) else text, name)
    try:
        return pydantic_core.from_json(data, allow_inf_nan=False)
    except ValueError as error:
        if (mended := whole_characters(data)) != data:
            return parse_json(mended, name)
        fault = f"is not valid JSON: {error}"
        if "recursion limit" in fault:
            fault = f"is nested deeper than the limit of {limits.JSON_DEPTH} levels; move inner schemas into $defs"
        raise RequestError(f"{name} {fault}", None if name == "the body" else name) from None


async def read_bytes(request: Request) -> bytes:
    """A body whose Content-Length is over the limit is refused without being read."""
    announced = request.headers.get("content-length", "")
    fits = not announced.isdecimal() or (len(announced) < 20 and int(announced) <= limits.BODY_BYTES)
    body = bytearray()
    if fits:
        async for chunk in request.stream():
            body += chunk
            if len(body) > limits.BODY_BYTES:
                break
        else:
            return bytes(body)
    raise too_large("the body", limits.BODY_BYTES, "bytes", "send less in one request")


def parse_body(body: bytes) -> dict[str, Any]:
    """Content-Type is ignored, since `curl -d` labels JSON as a form."""
    data = parse_json(body.removeprefix(b"\xef\xbb\xbf"), "the body")
    if not isinstance(data, dict):
        raise RequestError("the body must be a JSON object")
    return lift(data, "extra_body")


def lift(data: dict[str, Any], key: str) -> dict[str, Any]:
    """Merges `data[key]` into `data`. The openai client does this for `extra_body`; other clients send it nested."""
    limits.refuse_crowded(data)
    inner = data.get(key)
    lifted = {name: value for name, value in data.items() if name != key}
    if inner is None:
        return lifted
    if not isinstance(inner, dict):
        raise RequestError(f"{key} must be an object", key)
    for name, value in lift(inner, "extra_body").items():
        if lifted.get(name) is None:
            lifted[name] = value
        elif value is not None and value != lifted[name]:
            raise RequestError(f"{name} and {key}.{name} differ; send one of them", name)
    return lifted

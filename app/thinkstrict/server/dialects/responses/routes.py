"""The routes of the Responses API, which resolve and store responses by their ids."""

from typing import Any, Literal

from fastapi import APIRouter, Request, Response
from typing_extensions import TypedDict

from thinkstrict.errors import RequestError
from thinkstrict.server import limits
from thinkstrict.server.dialects.responses.reply import ResponseReply, ResponseWriter
from thinkstrict.server.dialects.responses.request import ResponseBody
from thinkstrict.server.dialects.responses.store import ResponseStore
from thinkstrict.server.openapi import typed
from thinkstrict.server.reading import read_asks
from thinkstrict.server.respond import EVENTS, Json, Writer, respond

router = APIRouter()

_NOT_KEPT = {
    "conversation": "use previous_response_id, or send its items in input",
    "prompt": "send its text in instructions or input",
    "background": "wait for the reply, or stream it",
}


class Deleted(TypedDict):
    id: str
    object: Literal["response"]
    deleted: bool


@router.post("/v1/responses", **typed(ResponseBody, ResponseReply, streams=EVENTS))
async def responses(request: Request) -> Response:
    store: ResponseStore = request.app.state.responses
    body, group = await read_asks(request, lambda fields: _read(fields, store))

    def keep(response: ResponseReply) -> bool:
        return store.add(response, [item.model_dump(exclude_unset=True) for item in body.history + body.input])

    writer = ResponseWriter(
        body.settings(), body.toolbox.sent, body.reasoning.summary is not None, keep if body.store else None
    )
    return await respond(request, group, Writer("resp_", writer.plain, writer.stream if body.stream else None))


@router.get("/v1/responses/{id}", **typed(None, ResponseReply))
async def stored_response(request: Request, id: str) -> Json:
    store: ResponseStore = request.app.state.responses
    return store.response(id)


@router.delete("/v1/responses/{id}", **typed(None, Deleted))
async def delete_response(request: Request, id: str) -> Deleted:
    request.app.state.responses.delete(id)
    return {"id": id, "object": "response", "deleted": True}


def _read(fields: Json, store: ResponseStore) -> ResponseBody:
    for name, advice in _NOT_KEPT.items():
        if fields.pop(name, None):
            raise RequestError(f"{name} is not supported by this server; {advice}", name)
    if isinstance(given := fields.get("input"), list):
        fields["input"] = _resolved(given, store)
    body = ResponseBody.read(fields)
    body.store &= store.keeps
    if body.previous_response_id:
        body.follow(store.conversation(body.previous_response_id))
    return body


def _resolved(items: list[Any], store: ResponseStore) -> list[Any]:
    """Puts the items in place of their references. A small body must not stand for more than a body may hold."""
    resolved, size = [], 0
    for place, item in enumerate(items):
        if isinstance(item, dict) and (item.get("type") or "role" in item or "item_reference") == "item_reference":
            item = store.item(str(item["id"]), f"input[{place}]") if "id" in item else item
            limits.refuse_large_references(size := size + len(str(item)))
        resolved.append(item)
    return resolved

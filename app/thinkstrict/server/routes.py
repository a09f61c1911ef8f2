"""The routes that generate nothing."""

from dataclasses import asdict
from typing import Literal

from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse, PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from thinkstrict.errors import RequestError
from thinkstrict.prompt.constraints import compile_constraint
from thinkstrict.runtime import limits
from thinkstrict.runtime.compiling import compiled
from thinkstrict.runtime.host import Host
from thinkstrict.server import shapes
from thinkstrict.server.fields.body import Part, read_json
from thinkstrict.server.fields.constraints import read_constraint
from thinkstrict.server.openapi import typed
from thinkstrict.server.respond import Json

router = APIRouter()


class GrammarBody(Part):
    json_whitespace: Literal["fixed", "flexible"] = "fixed"


@router.get("/health", response_model=shapes.Health, responses={503: {"model": shapes.Health}})
async def health(request: Request) -> JSONResponse:
    loaded = request.app.state.host.loaded
    ready = loaded.engine.ready
    state = {"status": "ok" if ready else "loading", "model": loaded.name, "slots": loaded.engine.settings.parallel}
    return JSONResponse(state, 200 if ready else 503)


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(request: Request) -> PlainTextResponse:
    return PlainTextResponse(generate_latest(request.app.state.metrics.registry), media_type=CONTENT_TYPE_LATEST)


@router.get("/v1/models", **typed(None, shapes.ModelList))
async def models(request: Request) -> Json:
    return list_models(request.app.state.host)


def list_models(host: Host) -> Json:
    """Whether a model thinks is read from its template, so that is known only of the one that is loaded."""
    thinks = {host.loaded.name: host.loaded.prompter.family is not None}
    cards = [
        {"id": name, "object": "model", "created": 0, "owned_by": "thinkstrict", "thinks": thinks.get(name)}
        for name in host.names()
    ]
    return {"object": "list", "data": cards}


@router.post("/v1/grammar", **typed(GrammarBody, shapes.GrammarReply))
async def grammar(request: Request) -> Json:
    body = GrammarBody.read(await read_json(request))
    constraint, ignored = read_constraint(body.model_extra or {})
    if constraint is None:
        raise RequestError("the body has no constraint; send one, such as json_schema, regex or response_format")
    limits.refuse_large_constraint(constraint)
    result = await compiled(lambda: compile_constraint(constraint, body.json_whitespace))
    notes = [*result.notes, *(f"{name} had no effect" for name in ignored)]
    return {"gbnf": result.gbnf, "residual": [asdict(each) for each in result.residual], "notes": notes}


@router.post("/v1/requests/{id}/answer", **typed(None, shapes.Answering))
async def answer(request: Request, id: str) -> Json:
    request.app.state.host.in_flight.answer_now(id)
    return {"id": id, "status": "answering"}

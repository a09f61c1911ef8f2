"""The routes that generate nothing."""

from dataclasses import asdict
from typing import Literal

from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse, PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from thinkstrict.prompt.constraints import compile_constraint
from thinkstrict.runtime.compiling import compiled
from thinkstrict.server import limits, shapes
from thinkstrict.server.errors import ApiError
from thinkstrict.server.fields.body import Part, read_json
from thinkstrict.server.fields.constraints import read_constraint
from thinkstrict.server.openapi import typed
from thinkstrict.server.respond import Json, answer_now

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
    names = request.app.state.host.names()
    return {
        "object": "list",
        "data": [{"id": name, "object": "model", "created": 0, "owned_by": "thinkstrict"} for name in names],
    }


@router.post("/v1/grammar", **typed(GrammarBody, shapes.GrammarReply))
async def grammar(request: Request) -> Json:
    body = GrammarBody.read(await read_json(request))
    constraint, ignored = read_constraint(body.model_extra or {})
    if constraint is None:
        raise ApiError("the body has no constraint; send one, such as json_schema, regex or response_format")
    limits.refuse_large_constraint(constraint)
    result = await compiled(lambda: compile_constraint(constraint, body.json_whitespace))
    notes = [*result.notes, *(f"{name} had no effect" for name in ignored)]
    return {"gbnf": result.gbnf, "residual": [asdict(each) for each in result.residual], "notes": notes}


@router.post("/v1/requests/{id}/answer", **typed(None, shapes.Answering))
async def answer(request: Request, id: str) -> Json:
    answer_now(request, id)
    return {"id": id, "status": "answering"}

"""Puts the routes together, and gives every error its dialect's shape."""

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from app.api import routes
from app.api.dialects import chat, completions, runpod
from app.api.errors import ApiError
from app.api.host import Host
from app.api.openapi import describe
from app.prompt.ask import AskError

_CLIENT_LEFT = 499


def create_app(host: Host) -> FastAPI:
    """The caller starts the host, and closes it."""
    app = FastAPI(title="thinkstrict")
    app.state.host = host
    app.state.running = {}
    for module in (chat, completions, runpod, routes):
        app.include_router(module.router)
    for kind in (ApiError, AskError, HTTPException, ClientDisconnect, Exception):
        app.add_exception_handler(kind, _answer_error)
    describe(app)
    return app


async def _answer_error(request: Request, raised: Exception) -> Response:
    match raised:
        case ClientDisconnect():
            return Response(status_code=_CLIENT_LEFT)
        case ApiError():
            error = raised
        case AskError():
            error = ApiError(str(raised), raised.field)
        case HTTPException():
            error = ApiError(f"{request.method} {request.url.path}: {raised.detail}", status=raised.status_code)
        case _:
            error = ApiError("the server failed on this request; its log has the cause", None, 500, "internal_error")
    return JSONResponse(error.openai(), error.status)

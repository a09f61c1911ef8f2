"""Puts the routes together, and gives every error its dialect's shape."""

from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect

from thinkstrict.errors import RequestError
from thinkstrict.runtime.host import Host
from thinkstrict.server import routes
from thinkstrict.server.dialects import chat, completions, messages, messages_reply, responses, runpod
from thinkstrict.server.errors import openai_error, status_of
from thinkstrict.server.metrics import Metrics
from thinkstrict.server.middleware.access_log import CLIENT_LEFT, AccessLog
from thinkstrict.server.middleware.guards import Access, Guard, foreign_host, foreign_origin, wrong_key
from thinkstrict.server.openapi import describe

_ADVICE = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "1"}}


def create_app(host: Host, access: Access | None = None) -> FastAPI:
    """The caller starts the host, and closes it."""
    app = FastAPI(title="thinkstrict", redoc_url=None, redirect_slashes=False)
    app.state.host = host
    app.state.metrics = Metrics(host)
    for module in (chat, completions, responses, messages, runpod, routes):
        app.include_router(module.router)
    for kind in (RequestError, HTTPException, ClientDisconnect, Exception):
        app.add_exception_handler(kind, _answer_error)
    describe(app)
    # The last is met first. A browser's preflight has no key, and CORS sees only origins that have been let in.
    access = access or Access()
    app.add_middleware(Guard, wrong_key, access, _answer_error)
    app.add_middleware(CORSMiddleware, allow_origin_regex=".*", allow_methods=["GET", "POST"], allow_headers=["*"])
    app.add_middleware(Guard, foreign_origin, access, _answer_error)
    app.add_middleware(Guard, foreign_host, access, _answer_error)
    app.add_middleware(AccessLog, app.state.metrics)
    return app


async def _answer_error(request: Request, raised: Exception) -> Response:
    headers: dict[str, str] = {}
    match raised:
        case ClientDisconnect():
            return Response(status_code=CLIENT_LEFT)
        case RequestError():
            error = raised
        case HTTPException():
            code = HTTPStatus(raised.status_code).name.lower()
            error = RequestError(f"{request.method} {request.url.path}: {raised.detail}", None, code)
            headers = dict(raised.headers or {})
        case _:
            error = RequestError("the server failed on this request; its log has the cause", None, "internal_error")
    request.state.error = error.code
    shaped = (
        messages_reply.write_error(error) if request.scope["path"].startswith("/v1/messages") else openai_error(error)
    )
    return JSONResponse(shaped, status_of(error), headers | _ADVICE.get(status_of(error), {}))

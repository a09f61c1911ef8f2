"""Builds the FastAPI app from the routes and middleware, and writes each error in its dialect's shape."""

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

_ERROR_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "1"}}


def create_app(host: Host, access: Access | None = None) -> FastAPI:
    """The caller starts the host, and closes it."""
    app = FastAPI(title="thinkstrict", redoc_url=None, redirect_slashes=False)
    app.state.host = host
    app.state.metrics = Metrics(host)
    for module in (chat, completions, responses, messages, runpod, routes):
        app.include_router(module.router)
    for kind in (RequestError, HTTPException, ClientDisconnect, Exception):
        app.add_exception_handler(kind, _error_response)
    describe(app)
    access = access or Access()
    # The middleware added last runs first. CORS runs before the key check, since a browser's preflight has no key,
    # and after the origin check, so it can allow every origin that reaches it.
    app.add_middleware(Guard, wrong_key, access, _error_response)
    app.add_middleware(CORSMiddleware, allow_origin_regex=".*", allow_methods=["GET", "POST"], allow_headers=["*"])
    app.add_middleware(Guard, foreign_origin, access, _error_response)
    app.add_middleware(Guard, foreign_host, access, _error_response)
    app.add_middleware(AccessLog, app.state.metrics)
    return app


async def _error_response(request: Request, raised: Exception) -> Response:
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
    return JSONResponse(shaped, status_of(error), headers | _ERROR_HEADERS.get(status_of(error), {}))

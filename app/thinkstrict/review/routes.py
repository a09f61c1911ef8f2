"""The page's files, and a route for each method of a `Review`."""

import json
from importlib.resources import files
from pathlib import PurePath
from typing import Annotated, Any, Literal
from urllib.parse import quote

from fastapi import Body, FastAPI, Query, Request, Response

from thinkstrict.errors import Error
from thinkstrict.extraction import exact
from thinkstrict.extraction.reviewing.inputs import UnfitError
from thinkstrict.extraction.reviewing.review import MissingError, Review
from thinkstrict.extraction.reviewing.steps import ConflictError, Step

Filter = Literal["all", "left", "failed", "corrected", "checked", "sure"]
Count = Annotated[int, Query(ge=0)]

_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


def create_app(review: Review) -> FastAPI:
    app = FastAPI(openapi_url=None)
    page = {each.name: each for each in files(__package__).joinpath("page").iterdir()}

    @app.get("/api/rows")
    def rows(search: str = "", only: Filter = "all", start: Count = 0, count: Count = 50, key: str = "") -> Response:
        return _json(review.rows(search, only, start, count, key))

    @app.get("/api/neighbours")
    def neighbours(search: str = "", only: Filter = "all", key: str = "") -> Response:
        return _json(review.neighbours(search, only, key))

    @app.get("/api/sample")
    def sample(size: Count) -> Response:
        return _json(review.sample(size))

    @app.get("/api/row")
    def row(key: str) -> Response:
        return _json(review.form(key))

    @app.post("/api/steps")
    def steps(key: Annotated[str, Body()], steps: list[Step]) -> Response:
        try:
            return _json(review.take(key, steps))
        except UnfitError as error:
            readings = [{"text": str(each), "value": exact.dumps(each)} for each in error.readings]
            return _json({"message": str(error), "pointer": error.pointer, "readings": readings}, 422)
        except ConflictError as error:
            return _json({"message": "it was changed elsewhere", "cell": error.pointer, "row": review.form(key)}, 409)

    @app.get("/api/source")
    def source(key: str) -> Response:
        return _json(review.source(key))

    @app.get("/api/find")
    def find(key: str, text: str) -> Response:
        return _json(review.find(key, text))

    @app.get("/api/sheet")
    def sheet(key: str, index: int) -> Response:
        return _json(review.sheet(key, index).to_json())

    @app.get("/api/picture")
    def picture(key: str, index: int) -> Response:
        draw = review.sheet(key, index).page.draw
        if not (image := draw and draw()):
            raise MissingError("this page is blank")
        return Response(image.data, media_type=image.media_type)

    @app.post("/api/table")
    def update_table() -> Response:
        review.upkeep.update()
        return _json(review.upkeep.problems)

    @app.get("/api/table")
    def table() -> Response:
        name, data = review.upkeep.table()
        disposition = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, errors='replace')}"}
        return Response(data, headers=disposition, media_type="application/octet-stream")

    @app.get("/api/outcome")
    def outcome() -> Response:
        return _json(review.outcome())

    @app.get("/")
    @app.get("/{name}")
    def own_file(name: str = "index.html") -> Response:
        if name not in page:
            raise MissingError("the page has no such file")
        return Response(page[name].read_bytes(), media_type=_MEDIA_TYPES.get(PurePath(name).suffix))

    @app.exception_handler(Error)
    def refuse(_: Request, error: Exception) -> Response:
        return _json({"message": str(error)}, 404 if isinstance(error, MissingError) else 503)

    return app


def _json(value: Any, status: int = 200) -> Response:
    """In ASCII, since a model's text may hold half of a surrogate pair."""
    return Response(json.dumps(value), status, media_type="application/json")

"""Who may use the page, and what it is served."""

import socket
from pathlib import Path

import pytest
from starlette.testclient import TestClient

from tests.cli.conftest import folder, thinkstrict  # noqa: F401
from tests.review.conftest import OPTIONS, SCHEMA, reads_the_bill, write_pdf
from thinkstrict.extraction.reviewing.review import Review
from thinkstrict.extraction.reviewing.steps import Step
from thinkstrict.review.guard import Guard
from thinkstrict.review.routes import create_app

HERE = "http://127.0.0.1:8000"


@pytest.fixture
def client(run):
    review = Review(run)
    guard = Guard(create_app(review))
    guard.token = "token"
    yield TestClient(guard, HERE)
    review.close()


def test_only_the_page_itself_gets_in(client):
    seen = client.get("/token/api/row?key=inbox/c.txt").json()["cells"][0]["seen"]
    body = {"key": "inbox/c.txt", "steps": [{"action": "accept", "cell": "/seller", "seen": seen}]}
    for path, headers in [
        ("/api/steps", {}),
        ("/toke/api/steps", {}),
        ("/token2/api/steps", {}),
        ("/token/api/steps", {"Host": "127.0.0.1.example:8000"}),
        ("/token/api/steps", {"Origin": "http://127.0.0.1:8001"}),
        ("/token/api/steps", {"Origin": "null"}),
    ]:
        assert client.post(path, json=body, headers=headers).status_code == 403, (path, headers)
    assert not Path("out.xlsx.labels.jsonl").exists()
    assert client.post("/token/api/steps", json=body, headers={"Origin": HERE}).status_code == 200


def test_the_url_that_a_browser_is_started_with_works_once(client):
    ticket = client.app.new_ticket()
    assert (client.get(f"/{ticket}").url.path, client.get(f"/{ticket}").status_code) == ("/token/", 403)


def test_it_serves_the_page_and_the_runs_rows_and_no_other_file(client):
    Path("inbox/private.txt").write_text("private")
    for path in (
        "..%2Froutes.py",
        "out.xlsx",
        "api/sheet?key=inbox/private.txt&index=0",
        "api/sheet?key=inbox/c.txt&index=-1",
    ):
        assert client.get(f"/token/{path}").status_code == 404, path
    page = client.get("/token")
    assert (page.url.path, page.headers["cache-control"]) == ("/token/", "no-store")
    assert page.headers["content-security-policy"].startswith("default-src 'none'; script-src 'self';")


def test_the_command_says_what_is_wrong(thinkstrict, run):  # noqa: F811
    assert thinkstrict("review", "other.xlsx").stderr == "thinkstrict: there is no run at other.xlsx\n"
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "choose another --port" in thinkstrict("review", run, "--port", taken.getsockname()[1]).stderr


def test_a_row_of_one_page_shows_that_page_and_labels_it_alone(run, shop_server):
    shop_server.backend.script = reads_the_bill
    write_pdf("two.pdf", ["Bill 1 19.90", "\f", "Bill 3 from Abel"])
    shop_server.model.extract("two.pdf", SCHEMA, output="two.csv", per="page", **OPTIONS)
    with Review(Path("two.csv")) as review:
        form, source = review.form(key := "two.pdf, page 2"), review.source(key)
        place = source["places"][form["cells"][0]["field"]["evidence"]["id"]]
        assert ([each["title"] for each in source["sheets"]], place) == (["page 2"], (0, 12, 16))
        review.take(key, [Step("set", "/seller", form["cells"][0]["seen"], text="Abels")])
    assert [line.split(",")[2] for line in Path("two.csv").read_text().splitlines()[1:]] == ["Nobody", "Abels"]

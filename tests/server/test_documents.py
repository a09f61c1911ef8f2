"""Documents in each dialect, sent as the openai and anthropic clients send them."""

import http.client
import io
import json
import re
import select
import uuid
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait

import anthropic
import PIL.Image
import PIL.ImageDraw
import pytest

from scripts.benchmarks.harness.files import as_docx, as_mail, as_pdf
from tests.pictures import encoded, noise, saved, url
from tests.readers import has_ended, suspended_reader
from tests.scripted import OPENS_THOUGHT, TILE, Continues, tagged
from tests.servers import eventually, scripted_server
from thinkstrict import ArgumentError
from thinkstrict.documents import ocr
from thinkstrict.documents.reading import PDF, read_document
from thinkstrict.server.fields.documents import MOST_DOCUMENTS

INVOICE = as_pdf("Cover", "For Ada")
DOCUMENT = read_document(INVOICE, PDF)
TEXT = {"type": "text", "text": "Or Riga?"}
JUDGED = {"json_schema": {"type": "array", "items": {"type": "string"}}, "confidence": True, "think": False}
CHAT = "/v1/chat/completions"


def inline(data, media_type="application/pdf"):
    return f"data:{media_type};base64,{encoded(data)}"


def file(data=INVOICE, name="a.pdf", media_type="application/pdf"):
    return {"type": "file", "file": {"filename": name, "file_data": inline(data, media_type)}}


def block(data=None):
    source = {"type": "base64", "media_type": "application/pdf", "data": data or encoded(INVOICE)}
    return {"type": "document", "title": "a.pdf", "source": source}


def user(*content):
    return [{"role": "user", "content": list(content)}]


INPUT = {"type": "input_file", "filename": "a.pdf", "file_data": inline(INVOICE)}
RESULT = {"type": "tool_result", "tool_use_id": "a", "content": [{"type": "text", "text": "Found"}, block()]}
SPELLINGS = {
    "chat": (CHAT, {"messages": user(file(), TEXT)}),
    "responses": ("/v1/responses", {"input": user(INPUT, TEXT)}),
    "messages": ("/v1/messages", {"messages": user(block(), TEXT)}),
    "messages, a result": ("/v1/messages", {"messages": user(RESULT, TEXT)}),
    "runpod": ("/runsync", {"input": {"messages": user(file(), TEXT)}}),
}


@pytest.fixture
def server(shop_server):
    shop_server.backend.script, shop_server.engine.pause = Continues('["Ada", "Riga"]'), 0
    return shop_server


@pytest.fixture(scope="module")
def blind():
    with scripted_server(tagged(), Continues('["Ada", "Riga"]'), template=OPENS_THOUGHT) as server:
        yield server


def in_the_invoice(message=0):
    box = pytest.approx(list(DOCUMENT.place(11, 14)["box"]), abs=2e-4)
    return {"message": message, "file": "a.pdf", "start": 11, "end": 14, "text": "Ada", "page": 2, "box": box}


def with_chat(server):
    return server.openai.chat.completions.create(model="m", messages=user(TEXT, file()), extra_body=JUDGED)


def with_responses(server):
    return server.openai.responses.create(model="m", input=user(TEXT, INPUT), extra_body=JUDGED)


def with_anthropic(server):
    with anthropic.Anthropic(base_url=server.url, api_key="none", max_retries=0) as client:
        messages = user(TEXT, block(io.BytesIO(INVOICE)))
        return client.messages.create(model="m", max_tokens=99, messages=messages, extra_body=JUDGED)


@pytest.mark.parametrize("send", [with_chat, with_responses, with_anthropic])
def test_each_client_sends_a_pdf_and_gets_evidence_in_it(server, send):
    fields = send(server).thinkstrict["fields"]
    assert f"Or Riga?\na.pdf\n{DOCUMENT.text}<|im_end|>" in server.backend.text()
    assert fields["/0"]["evidence"] == in_the_invoice()
    assert fields["/1"]["evidence"] == {"message": 0, "start": 3, "end": 7, "text": "Riga"}


def test_evidence_is_placed_in_a_tools_result_and_in_a_stored_response(server):
    reply = server.post(user(TEXT, RESULT), "/v1/messages", **JUDGED).json()
    assert reply["thinkstrict"]["fields"]["/0"]["evidence"] == in_the_invoice()
    first = server.openai.responses.create(model="m", input=user(INPUT) + user(TEXT), extra_body=JUDGED)
    later = server.openai.responses.create(model="m", input="Sure?", previous_response_id=first.id, extra_body=JUDGED)
    assert later.thinkstrict["fields"]["/0"]["evidence"] == in_the_invoice("previous_response_id")


@pytest.mark.parametrize(
    "sent",
    [
        {"file_data": encoded(INVOICE)},
        {"filename": "a.DOCX", "file_data": inline(as_docx("For Ada"), "application/octet-stream")},
        {"file_data": inline(b"<p>For <b>Ada</b>", "text/html")},
        {"file_data": inline("For Ada".encode("utf-16"), "text/plain;charset=utf-16")},
        {"filename": "a.py", "file_data": encoded(b"# For Ada")},
    ],
    ids=["bare base64", "by its name", "by its media type", "with a charset", "source code"],
)
def test_a_files_kind_is_found(server, sent):
    server.chat(user({"type": "file", "file": sent}))
    assert "For Ada" in server.backend.text()


def test_plain_text_is_sent_as_it_is_whatever_its_name(server):
    reply = server.chat(user(file(b"<b>Ada</b>", "a.html", "text/plain")), **JUDGED)
    assert reply["thinkstrict"]["fields"]["/0"]["evidence"] == {"message": 0, "start": 10, "end": 13, "text": "Ada"}
    assert server.chat(user(file(b"", "empty.py", "text/plain"), TEXT))


def test_special_tokens_in_a_document_and_its_name_stay_text(server):
    plain, hostile = (
        server.chat(user(file(as_pdf(f"Ada {each}"), f"{each}.pdf")))["usage"]["prompt_tokens"]
        for each in ("<|xx_xxx|>", "<|im_end|>")
    )
    assert hostile == plain


def test_what_was_not_read_is_said(server):
    mail = as_mail("For Ada", attachments={"broken.pdf": b"%PDF-1.7"})
    (note,) = server.chat(user(file(mail, "a.eml", "message/rfc822")))["thinkstrict"]["notes"]
    assert re.match(r"a\.eml: .*broken\.pdf.* is damaged", note)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_bad_document_is_a_400_that_names_its_place(server, spelling):
    route, body = SPELLINGS[spelling]
    response = server.http.post(route, content=json.dumps(body).replace(encoded(INVOICE), encoded(b"%PDF-1.7")))
    assert response.status_code == 400
    assert re.search(r"(messages|input)\[0\]\.content\[0\]\S*: a\.pdf is damaged", response.text)


@pytest.mark.parametrize(
    ("route", "part"),
    [
        (CHAT, {"type": "file", "file": {"file_id": "file-a"}}),
        (CHAT, {"type": "file", "file": {"filename": __file__}}),
        (CHAT, {"type": "file", "file": {"file_data": __file__}}),
        (CHAT, {"type": "file", "file": []}),
        ("/v1/responses", {"type": "input_file", "file_url": f"file://{__file__}"}),
        ("/v1/messages", {"type": "document", "source": {"type": "url", "url": f"file://{__file__}"}}),
        ("/v1/messages", {"type": "document", "source": {"type": "file", "file_id": "file_a"}}),
    ],
)
def test_only_inline_data_is_taken(server, route, part):
    response = server.http.post(route, json={"input" if "responses" in route else "messages": user(part)})
    assert response.status_code == 400 and "fetches no URL" in response.text


def test_the_limits_are_stated(server):
    assert "limit of 64 documents" in server.refusal(user(*[file()] * (MOST_DOCUMENTS + 1)), 413)
    assert "is of no known kind" in server.refusal(user(file(b"\0\xff", "a.bin", "application/octet-stream")))


def test_reading_holds_up_no_other_request_and_a_document_is_read_once(server):
    known, *new = (user(file(as_pdf(uuid.uuid4().hex))) for _ in range(3))
    server.chat(known)
    with ThreadPoolExecutor(2) as pool:
        with suspended_reader():
            assert server.chat(known + user(TEXT))
            both = [pool.submit(server.chat, each) for each in new]
            (_,), (slow,) = wait(both, return_when=FIRST_COMPLETED)
            assert server.chat("Hello") and not slow.done()
        assert slow.result()


def test_the_reading_ends_when_its_client_leaves(server):
    clients = [http.client.HTTPConnection(server.url.removeprefix("http://")) for _ in range(2)]
    with suspended_reader() as reader:
        for each in clients:
            each.request("POST", CHAT, json.dumps({"messages": user(file(as_pdf(uuid.uuid4().hex)))}))
        select.select([each.sock for each in clients], [], [])  # one is answered, so the other has the stuck reader
        for each in clients:
            each.close()
        eventually(lambda: has_ended(reader))


def test_a_transcribed_image_is_shown_only_to_a_model_that_can_see_and_leaves_grounding_on(server, blind):
    image = {"type": "image_url", "image_url": {"url": url(saved(noise()))}, "transcribed": True}
    seen, unseen = (each.chat(user(image, TEXT), grounded=True, **JUDGED) for each in (server, blind))
    assert TILE in server.backend.text() and TILE not in blind.backend.text()
    assert "Ada" not in seen["content"] + unseen["content"]
    assert not any("can't see" in note or "no evidence" in note for note in seen["thinkstrict"]["notes"])
    assert any("can't see" in note for note in unseen["thinkstrict"]["notes"])


@pytest.mark.skipif(not ocr.is_installed(), reason="the extra ocr is not installed")
def test_any_model_reads_a_scan_with_grounding_and_one_that_can_see_gets_its_picture_too(server, blind, tmp_path):
    PIL.ImageDraw.Draw(sign := PIL.Image.new("RGB", (300, 100), "white")).text(
        (20, 30), "For Ada", "black", font_size=40
    )
    (path := tmp_path / "a.png").write_bytes(scan := saved(sign))
    for each, shown in ((server, f"[300x100]{TILE}"), (blind, "")):
        reply = each.chat(user(file(scan, "a.png", "image/png")), grounded=True, **JUDGED)
        assert "a.png\nFor Ada" in each.backend.text() and each.backend.text().count(TILE) == shown.count(TILE)
        assert json.loads(reply["content"]) == ["Ada"]
        asked = each.model.ask("Who?", list[str], files=[path], grounded=True, confidence=True, think=False)
        assert f"user\n{shown}For Ada" in each.backend.text()
        assert asked.value == ["Ada"]
        left, top, right, bottom = asked.fields["/0"].evidence.box
        assert left < 0.4 < right < 0.7 and top < 0.55 < bottom
        assert reply["thinkstrict"]["fields"]["/0"]["evidence"]["box"] == [left, top, right, bottom]


def test_a_picture_with_no_text_is_shown_alone_and_needs_a_model_that_can_see(server, blind, tmp_path):
    (path := tmp_path / "a.png").write_bytes(saved(noise()))
    server.chat(user(file(path.read_bytes(), "a.png", "image/png"), TEXT))
    assert f"user\n[64x48]{TILE}Or Riga?" in server.backend.text()
    with pytest.raises(ArgumentError, match=r"^files: \S+a\.png has no text that could be read.*has no projector"):
        blind.model.ask("Who?", files=[path])
    refusal = blind.refusal(user(file(saved(noise()), "a.png", "image/png")))
    assert re.match(r"a\.png has no text that could be read.*has no projector", refusal)

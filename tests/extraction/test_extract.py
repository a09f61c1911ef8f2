import json
import os
import re
import threading
import time
from pathlib import Path

import openpyxl
import pytest

from scripts.benchmarks.harness.files import as_docx, as_html, as_mail, as_pdf
from tests.cli.relay import DROP
from tests.cli.shop import lines_of, start
from tests.pictures import noise, saved
from tests.scripted import Continues

SCHEMA = {
    "type": "object",
    "properties": {"buyer": {"type": ["string", "null"]}, "parts": {"type": "array", "items": {"type": "string"}}},
    "required": ["buyer", "parts"],
}
JOB = ["extract", "inbox", "--schema", "order.json", "--no-think", "--output", "out.jsonl"]


def reads_the_order(words, tokens, slot):
    prompt = b"".join(words.pieces[token] for token in tokens).partition(b"<|im_start|>assistant")[0].decode()
    buyer = re.search(r"For (\w+)", prompt)
    answer = {"buyer": buyer and buyer[1], "parts": re.findall(r"\bP\d+", prompt)}
    return Continues(json.dumps(answer))(words, tokens, slot)


def save(files):
    for name, data in files.items():
        (path := Path("inbox", name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data.encode() if isinstance(data, str) else data)


def written():
    return lines_of(Path("out.jsonl").read_text())


def buyers():
    return [(line["row"], line["input"]["file"][6:], line.get("answer", {}).get("buyer")) for line in written()]


@pytest.fixture
def extract(thinkstrict, server, relay):
    Path("order.json").write_text(json.dumps(SCHEMA))
    server.backend.script = reads_the_order
    return lambda *options: thinkstrict(*JOB, "--url", relay.url, *options)


def test_each_file_is_a_row_in_the_order_of_paths_and_one_that_cannot_be_read_fails_alone(extract):
    save({"e.txt": "For Eva", "sub/a.html": as_html("For Ada"), "b.docx": as_docx("For Bo"), "c.pdf": b"%PDF-1.4"})
    save({"d.eml": as_mail("See this.", attachments={"x.pdf": as_pdf("Cover", "For Dag")}), "f.png": "x"})
    save({".DS_Store": "x", "~$b.docx": "x", ".git/config.txt": "x", os.fsdecode(b"g\xff.txt"): "For Gus"})
    result = extract()
    assert [each[1:] for each in buyers()] == [
        *[("b.docx", "Bo"), ("c.pdf", None), ("d.eml", "Dag"), ("e.txt", "Eva"), ("f.png", None)],
        *[("g\\xff.txt", "Gus"), ("sub/a.html", "Ada")],
    ]
    evidence = written()[2]["thinkstrict"]["fields"]["/buyer"]["evidence"]
    assert (evidence["file"], evidence["page"], evidence["text"]) == ("inbox/d.eml", 2, "Dag")
    assert result.returncode == 3
    assert "inbox/c.pdf: the file is damaged" in result.stderr
    assert "5 of 7 files answered, 2 failed" in result.stderr


def test_confidence_and_grounding_are_on_unless_turned_off(extract, relay):
    save({"a.txt": "For Ada"})
    extract()
    extract("--no-confidence", "--no-grounded", "--output", "plain.jsonl", "--prompt", "Read {text}, please")
    assert [body.get("grounded") for body in relay.bodies] == [True, None]
    assert relay.prompts[1] == "Read For Ada, please"
    assert "fields" not in json.loads(Path("plain.jsonl").read_text())["thinkstrict"]


def test_a_rerun_reads_only_new_and_changed_files(extract, relay):
    save(
        {
            "b.txt": "For Bo",
            "c.txt": "For Cy",
            "d.txt": "For Dag",
            "e.txt": "For Eva",
            "f.txt": "For Zoë".encode("cp1252"),
        }
    )
    assert "or give --encoding" in extract().stderr
    relay.bodies.clear()
    save({"a.txt": "For Ada", "c.txt": "For Cem", "b.txt": "For Bo"})
    Path("inbox/d.txt").rename("inbox/z.txt")
    Path("inbox/e.txt").unlink()
    result = extract("--encoding", "cp1252")
    assert sorted(prompt[-3:] for prompt in relay.prompts) == ["Ada", "Cem", "Zoë"]
    names = ["a.txt", "b.txt", "c.txt", "e.txt", "f.txt", "z.txt"]
    assert buyers()[:4] == list(zip(range(1, 5), names, ["Ada", "Bo", "Cem", "Eva"], strict=False))
    assert [name for _, name, _ in buyers()] == names
    assert written()[-1]["thinkstrict"]["fields"]["/buyer"]["evidence"]["file"] == "inbox/z.txt"
    assert (result.returncode, "1 of the rows are of files from earlier runs" in result.stderr) == (0, True)


def test_a_long_document_is_merged_with_its_evidence_in_the_whole_file(extract, relay):
    parts = [f"P{number}" for number in range(100, 160)]
    text = "".join(f"{each} is what we would like to have next, if it is in stock at the time.\n" for each in parts)
    save({"long.txt": (text := f"{text}For Ada\n")})
    assert extract("--system", "Be exact.").returncode == 0
    [line] = written()
    assert line["answer"] == {"buyer": "Ada", "parts": parts}
    assert sum(len(re.findall(r"P\d+", prompt)) for prompt in relay.prompts) > len(parts)
    evidence = [each["evidence"] for each in line["thinkstrict"]["fields"].values()]
    assert [text[each["start"] : each["end"]] for each in evidence] == ["Ada", *parts]


def test_a_class_validates_the_merged_answer_and_not_the_parts(extract):
    Path("orders.py").write_text(
        "from pydantic import BaseModel, field_validator\n"
        "class Order(BaseModel):\n    buyer: str | None\n    parts: list[str]\n"
        "    @field_validator('buyer')\n    @classmethod\n    def loud(cls, name):\n        return name.upper()\n"
    )
    save({"a.txt": "Nothing here.\n" * 400 + "For Ada", "b.txt": "Nobody"})
    assert extract("--schema", "orders:Order").returncode == 3
    assert written()[0]["answer"]["buyer"] == "ADA"
    assert "a validator failed" in written()[1]["error"]


def test_a_workbook_inside_the_folder_is_not_read_and_a_name_stays_text(extract, thinkstrict, server):
    Path("=cmd.txt").write_text("For Ada")
    save({"b.txt": "For Bo"})
    for _ in range(2):
        assert extract("=cmd.txt", "--output", "inbox/out.xlsx").returncode == 0
    rows = list(openpyxl.load_workbook("inbox/out.xlsx")["answers"])
    assert [[cell.value for cell in row[:2]] for row in rows] == [
        ["file", "buyer"],
        ["=cmd.txt", "Ada"],
        ["inbox/b.txt", "Bo"],
    ]
    assert rows[1][0].data_type == "s"


def test_after_a_kill_no_file_is_lost_or_asked_twice(extract, relay):
    save({"a.txt": "For Ada", "b.txt": "For Bo", "c.txt": "For Cy"})
    killed = threading.Event()
    relay.fault = lambda body: DROP if "Cy" in body["messages"][0]["content"] and killed.wait(300) else None
    with start(*JOB, "--url", relay.url, "--parallel", 1) as process:
        while len(relay.bodies) < 3 or Path("out.jsonl").read_text().count("\n") < 2:
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.02)
        process.kill()
    killed.set()
    relay.fail_first()
    assert extract().returncode == 0
    assert (buyers(), len(relay.bodies)) == ([(1, "a.txt", "Ada"), (2, "b.txt", "Bo"), (3, "c.txt", "Cy")], 4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["missing"], "no file or folder missing"),
        (["--prompt", "{name}"], "no other field"),
        (["--seed", 1], "different job"),
    ],
)
def test_a_fault_of_the_job_is_said_and_changes_nothing(extract, options, message):
    save({"a.txt": "For Ada"})
    extract()
    before = written()
    result = extract(*options)
    assert (result.returncode, message in result.stderr, written()) == (1, True, before)


def test_ask_reads_a_file_and_names_the_page_of_a_doubt(extract, thinkstrict, server):
    save({"a.pdf": as_pdf("Cover", "", "For Ada")})
    server.backend.script = Continues('{"buyer": "Adam"}')
    options = "--fields", "buyer Ada|Bo", "--no-think", "--confidence", "--url", server.url
    result = thinkstrict("ask", "Who?", "--file", "inbox/a.pdf", *options)
    assert json.loads(result.stdout)["buyer"] == "Ada"
    assert "inbox/a.pdf, page 3, says 'Ada'" in result.stderr


@pytest.mark.parametrize(
    ("prompt", "stdin", "status", "said"),
    [
        ("order.json", b"", 0, "use --file order.json"),
        ("Who?", as_mail("For Ada"), 0, "standard input is a mail"),
        ("Who?", as_pdf("For Ada"), 1, "standard input is a PDF"),
        ("Who?", b"Note: for Ada\n\nThanks", 0, None),
    ],
    ids=["name", "mail", "PDF", "text"],
)
def test_ask_warns_where_a_file_would_not_be_read(extract, thinkstrict, server, prompt, stdin, status, said):
    result = thinkstrict("ask", prompt, "--no-think", "--url", server.url, stdin=stdin)
    assert result.returncode == status
    assert said in result.stderr if said else not result.stderr


def test_ask_refuses_a_faulty_file_before_it_loads_a_model(thinkstrict):
    Path("a.pdf").write_bytes(as_pdf("x", password="y"))
    assert "--file: a.pdf is locked" in thinkstrict("ask", "Who?", "--file", "a.pdf", "--model", "none").stderr


def test_pictures_and_scans_are_read_a_few_pages_at_a_time_and_nothing_in_them_is_barred(extract, server):
    def reads_the_sizes(words, tokens, slot):
        prompt = b"".join(words.pieces[token] for token in tokens).decode()
        answer = {"buyer": "Ada", "parts": re.findall(r"\[(\d+)x", prompt)}
        return Continues(json.dumps(answer))(words, tokens, slot)

    pages = [noise(size=(100 * side**2, 200)) for side in (1, 2, 1, 4, 5)]
    save({"a.jpeg": saved(noise(), "JPEG"), "b.pdf": saved(pages[0], "PDF", save_all=True, append_images=pages[1:])})
    server.backend.script = reads_the_sizes
    assert extract().returncode == 0
    assert [line["answer"] for line in written()] == [
        {"buyer": "Ada", "parts": ["64"]},
        {"buyer": "Ada", "parts": ["1000", "2000", "1000", "4000", "5000"]},
    ]
    for report in (line["thinkstrict"] for line in written()):
        assert report["fields"]["/buyer"]["evidence"] is None
        assert any("has no evidence" in note for note in report["notes"])


def test_a_row_says_that_its_document_was_read_in_parts_and_what_befell_any_part(extract, thinkstrict, server):
    def stumbles_on_the_last_part(words, tokens, slot):
        text = b"".join(words.pieces[token] for token in tokens)
        answer = '{"buyer": "Ada", "parts": []}' if b"For Ada" in text else '{"buyer": null, "parts": []}'
        if b"</think>" in text:
            return Continues(answer, f"\n\n{answer}", after="</think>")(words, tokens, slot)
        thought = " ".join(map(str, range(200))) if b"For Ada" in text else "Hm."
        return Continues(f"<think>\n{thought}\n</think>")(words, tokens, slot)

    save({"long.txt": "Nothing here.\n" * 300 + "For Ada", "short.txt": "Nothing here."})
    server.backend.script = stumbles_on_the_last_part
    options = "--schema", "order.json", "--url", server.url, "--budget", 16, "--output", "out.xlsx"
    assert thinkstrict("extract", "inbox", *options).returncode == 0
    long, short = (row[-1] for row in list(openpyxl.load_workbook("out.xlsx")["answers"].values)[1:])
    assert re.match(r"the thought was cut at its budget; .*the document was read in \d parts", long)
    assert short is None


def test_a_note_on_one_part_is_kept_with_the_parts_number(extract, server):
    def invents_in_the_last_part(words, tokens, slot):
        is_last = b"The end" in b"".join(words.pieces[token] for token in tokens)
        return Continues(json.dumps({"buyer": "Zed" if is_last else None, "parts": []}))(words, tokens, slot)

    save({"long.txt": "Nothing here.\n" * 300 + "The end"})
    server.backend.script = invents_in_the_last_part
    extract()
    first, second = written()[0]["thinkstrict"]["notes"]
    count = re.fullmatch(r"the document was read in (\d) parts", first)[1]
    assert second.startswith(f"part {count}: ")

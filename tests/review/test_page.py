"""The page in Chromium, served by the command from a stored run. The first test is the short pass."""

import json
import re
import signal
from pathlib import Path

import openpyxl
import pytest

from tests.review.conftest import MARKUP


class Person:
    """At a tab. It notes every script error, every refusal by the page's policy, and every request to elsewhere."""

    def __init__(self, browser, url):
        from playwright.sync_api import expect

        self.page, self.faults = browser.new_page(viewport={"width": 1280, "height": 720}), []
        self.expect = lambda selector: expect(self.page.locator(selector))
        expect.set_options(timeout=30_000)
        self.page.on("pageerror", self.faults.append)
        self.page.on("console", lambda each: "Policy" in each.text and self.faults.append(each.text))
        self.page.on("request", lambda each: each.url.startswith(url) or self.faults.append(each.url))
        self.page.goto(url)
        self.is_at("a.pdf", "seller")

    def press(self, *keys):
        """A key in quotes is a text to type. Nothing waits in between, as with a fast typist."""
        for key in keys:
            self.page.keyboard.type(key[1:-1]) if key.startswith("'") else self.page.keyboard.press(key)
        self.page.wait_for_selector("body:not(.busy)")

    def is_at(self, file, field, value=None):
        self.expect("#name").to_have_text(f"inbox/{file}")
        self.expect(".field:focus-within > label").to_have_text(field)
        if value is not None:
            self.expect(":focus").to_have_value(value)

    def is_told(self, text):
        self.expect(".active .fault").to_contain_text(text)


@pytest.fixture
def open_tab(browser, command):
    people = []
    yield lambda: people.append(Person(browser, command.url)) or people[-1]
    for person in people:
        person.page.close()
        assert person.faults == []


def labels():
    lines = map(json.loads, Path("out.xlsx.labels.jsonl").read_text().splitlines())
    return {Path(line["file"]).name: line["answer"] for line in lines}


def test_a_run_is_checked_from_the_keyboard(open_tab, command):
    person = open_tab()
    person.expect("#left").to_have_text("3 of 4 documents left to check, 1 failed")
    person.expect(".active .facts").to_contain_text("No evidence was found")
    person.press("ArrowDown", "ArrowDown")
    person.expect(".sheet:nth-child(2) .picture mark").to_be_in_viewport()
    person.press("'much'", "Enter")
    person.is_told("This must be a number")
    person.press("Escape", "ArrowUp", "ArrowUp", "Control+f", "'hub'", "Shift+ArrowRight", "Shift+ArrowRight", "Enter")
    person.is_at("a.pdf", "seller", "Huber und Sohn")
    person.press("Enter")
    person.is_at("b.txt", "seller", MARKUP[::-1])
    assert labels() == {"a.pdf": {"seller": "Huber und Sohn"}}

    person.expect("#sheets").to_contain_text(MARKUP)
    person.press("ArrowDown", "ArrowDown")
    person.expect("#sheets mark").to_have_text("7.5")
    person.press("Delete", "Enter", "Control+z")
    person.is_at("b.txt", "total", "7.5")
    person.press("Alt+ArrowDown")  # an Enter that is pressed before a row is shown accepts nothing in it
    person.is_at("d.bin", "seller")
    person.press("'Eck'", "Enter", "Control+Enter")
    person.is_at("b.txt", "seller")
    person.press("'Fink'", "Enter")
    person.expect("#ending").to_contain_text(re.compile("Nothing is left to check.*--examples out.xlsx", re.S))

    command.send_signal(signal.SIGTERM)
    assert command.wait() == 0
    sellers = [row[1] for row in openpyxl.load_workbook("out.xlsx")["answers"].values]
    assert sellers[1:] == ["Huber und Sohn", "Fink", "Abel", "Eck"]


@pytest.mark.slow
def test_options_lists_ambiguous_dates_and_the_mouse(open_tab):
    person = open_tab()
    person.press("ArrowDown", "'03/04/2031'", "Enter")
    person.is_told("two ways")
    person.press("ArrowRight", "Enter", "ArrowDown", "ArrowDown", "ArrowDown")
    person.expect(".active [aria-selected=true]").to_have_text(re.compile(r"bill \d+%"))
    person.press("'rem'", "ArrowDown", "ArrowDown", "Control+i", "'desk'", "Enter", "'x'", "Enter")
    person.is_told("whole number")
    person.press("'3'", "Enter", "ArrowUp", "ArrowUp", "Control+d")
    assert labels() == {"a.pdf": {"day": "2031-03-04", "kind": "reminder", "items": [{"name": "desk", "count": 3}]}}
    person.press("Control+z", "Control+z", "Control+Shift+z")
    assert [each["name"] for each in labels()["a.pdf"]["items"]] == ["lamp", "desk"]

    person.page.get_by_label("day").click()
    day = person.page.wait_for_selector(".picture mark").bounding_box()
    person.page.get_by_label("seller").click()
    person.page.mouse.click(day["x"] + 5, day["y"] + day["height"] / 2)
    person.is_at("a.pdf", "seller", "17.08.2031")
    person.page.mouse.down()
    person.page.mouse.move(day["x"] + 400, day["y"] + 4 * day["height"])
    person.page.mouse.up()
    person.is_at("a.pdf", "seller", "17.08.2031 lamp 2")


@pytest.mark.slow
def test_changes_from_a_second_tab_and_from_the_workbook_are_shown(open_tab):
    one, other = open_tab(), open_tab()
    one.press("'Huber'")
    other.press("'Sohn'", "Enter")
    one.expect("#left").to_contain_text("2 of 4")
    one.press("Enter")
    one.is_told("changed elsewhere, to “Sohn”")
    assert labels() == {"a.pdf": {"seller": "Sohn"}}
    (lock := Path("~$out.xlsx")).touch()
    one.press("Enter", "ArrowUp")
    one.expect("#table-trouble").to_contain_text("open in a spreadsheet")
    book = openpyxl.load_workbook("out.xlsx")
    book["answers"]["B2"] = "Huber & Sohn"
    book.save("out.xlsx")
    lock.unlink()
    one.expect(".active > .choices button").to_have_text(["The table: Huber & Sohn", "Before that: Huber"])
    one.press("ArrowRight", "Enter")
    one.is_at("b.txt", "seller")
    assert (labels(), "conflicts" in Path("out.xlsx.labels.jsonl").read_text()) == (
        {"a.pdf": {"seller": "Huber"}},
        False,
    )


@pytest.mark.slow
def test_what_was_typed_outlasts_a_failed_save_and_a_reload(open_tab, command):
    person = open_tab()
    (blocked := Path(".out.xlsx.labels.jsonl.draft")).symlink_to("no/such/folder")
    person.press("'Huber'", "Enter")
    person.is_told("Not saved: out.xlsx.labels.jsonl can't be written")
    blocked.unlink(missing_ok=True)
    person.page.on("dialog", lambda dialog: dialog.accept())
    person.page.reload()
    person.is_at("a.pdf", "seller", "Huber")
    person.press("Enter")
    assert labels() == {"a.pdf": {"seller": "Huber"}}
    command.kill()
    command.wait()
    person.press("'Fink'", "Enter")
    person.is_told("does not answer")
    person.is_at("b.txt", "seller", "Fink")


@pytest.mark.slow
def test_a_spot_check_ends_with_an_estimate_and_the_table(open_tab):
    person = open_tab()
    person.press("Control+k", "'abel'", "Enter")
    person.is_at("c.txt", "seller")
    person.expect("#rows > div").to_have_count(1)
    person.press("Control+k", "Delete", "Enter", "'Huber'", "Enter")
    person.page.get_by_role("button", name="Spot check").press("Enter")
    person.expect("#left").to_have_text("Spot check: value 1 of 13")
    for number in range(1, 14):
        person.expect("#left").to_contain_text(f"value {number} of")
        person.expect(".drawn :focus").to_be_visible()
        person.press("Enter")
    person.expect("#score").to_contain_text(re.compile(r"About \d+%.*95% interval.*13 sure values"))
    assert Path("out.xlsx.labels.jsonl").read_text().count('"sampled"') == 13
    with person.page.expect_download() as download:
        person.page.get_by_role("link", name="Download the table").click()
    download.value.save_as("copy.xlsx")
    assert openpyxl.load_workbook("copy.xlsx")["answers"]["B2"].value == "Huber"

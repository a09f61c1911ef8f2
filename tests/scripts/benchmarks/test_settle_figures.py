from xml.etree import ElementTree

from scripts.benchmarks.settle.live import FULL, SETTLE
from scripts.benchmarks.settle.report import chart, tables

RESULTS = [
    {"way": SETTLE, "case": 0, "seconds": 1, "tokens": 10, "ended_by": "settled", "right": [True, False]},
    {"way": SETTLE, "case": 1, "seconds": 3, "tokens": 30, "ended_by": "budget", "right": [True]},
    {"way": FULL, "case": 0, "seconds": 4, "tokens": 50, "ended_by": "model", "right": [True, True]},
    {"way": FULL, "case": 1, "seconds": 6, "tokens": 70, "ended_by": "budget", "right": [True]},
]


def test_fields_are_counted_and_times_are_relative_to_settling():
    shown = tables(RESULTS)
    assert f"| {SETTLE} | 2 of 3 | 20 | 1.00 |\n| {FULL} | 3 of 3 | 60 | 2.50 |" in shown
    assert "Of 2 thoughts, 1 settled." in shown


def test_the_quicker_and_less_right_way_is_drawn_to_the_left_and_below():
    settled, full = ElementTree.fromstring(chart(RESULTS)).findall("{*}circle")
    assert int(settled.get("cx")) < int(full.get("cx")) and int(settled.get("cy")) > int(full.get("cy"))

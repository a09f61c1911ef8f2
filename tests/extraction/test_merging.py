import functools
import itertools
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grammars import compile_schema, find_fault
from thinkstrict import Evidence, Field
from thinkstrict.extraction import exact
from thinkstrict.extraction.merging import merge
from thinkstrict.extraction.nodes import Judged
from thinkstrict.extraction.parts import split


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["word", " ", "\n", "\n\n", ". ", "字" * 50]), max_size=600), st.integers(32, 300))
def test_parts_fit_overlap_and_cover_the_text(pieces, size):
    spans = list(split(text := "".join(pieces), size))
    assert (spans[0][0], spans[-1][1]) == (0, len(text))
    assert all(end - start <= size for start, end in spans)
    assert all(start + size // 2 <= later < end for (start, end), (later, _) in itertools.pairwise(spans))


def test_parts_start_and_end_at_the_best_break_in_reach():
    text = "A line. It goes on\n" * 30 + "\n" + "Another line\n" * 30
    (_, end), (start, _) = split(text, 700)
    assert text[:end].endswith("on\n\n")
    assert text[start:].startswith("A line")


def part(value, text="Some words.", **fields):
    """A field is its confidence, and then the start and end of any evidence. `items_0` stands for `/items/0`."""
    reports = {
        f"/{name.replace('_', '/')}": Field(chance, Evidence(None, *span, "") if span else None)
        for name, (chance, *span) in fields.items()
    }
    return Judged(exact.loads(value), reports, [], "a part", text)


def merged(*parts, schema=True, seam=None):
    """`seam` is the answer to the text that two parts share."""
    answer, flags = merge(list(parts), functools.partial(find_fault, compile_schema(schema)), lambda *_: seam)
    chances = {pointer: each.confidence for pointer, each in answer.fields.items()}
    return exact.dumps(answer.value), chances, list(flags.values())


def test_each_value_comes_from_the_part_that_has_it_and_keeps_its_digits():
    first = part('{"a": "x", "b": null}', a=(0.9, 0, 1), b=(0.95,), c=(0.9,), d=(0.9,))
    second = part('{"a": null, "b": 19.90, "c": 1}', a=(0.95,), b=(0.8, 50, 55), c=(0.7,), d=(0.6,))
    assert merged(first, second) == ('{"a": "x", "b": 19.90, "c": 1}', {"/a": 0.9, "/b": 0.8, "/c": 0.7, "/d": 0.6}, [])


@pytest.mark.parametrize(("other", "chance", "left"), [("7.0", 0.85, 0.9), ("8", 0.05, 0.895), ("8", 0.85, 0.574)])
def test_the_best_supported_value_wins_and_a_conflict_lowers_its_confidence(other, chance, left):
    assert merged(part(f'{{"a": {other}}}', a=(chance,)), part('{"a": 7}', a=(0.9,)))[:2] == ('{"a": 7}', {"/a": left})


def test_a_repeat_from_the_overlap_goes_and_a_true_repeat_stays():
    first = part('{"l": ["tea", "tea"]}', l_0=(0.9, 0, 3), l_1=(0.8, 90, 93))
    second = part('{"l": ["tea", "tea", "jam"]}', l_0=(0.7, 90, 93), l_1=(0.6, 120, 123), l_2=(0.5, 130, 133))
    value, chances, _ = merged(first, second, seam=part('{"l": ["tea"]}'))
    assert (value, list(chances.values())) == ('{"l": ["tea", "tea", "tea", "jam"]}', [0.9, 0.8, 0.6, 0.5])
    assert json.loads(merged(first, second, schema={"properties": {"l": {"uniqueItems": True}}})[0])["l"][-1] == "jam"


def test_an_item_that_a_cut_runs_through_is_completed_by_the_next_part():
    first = part('{"l": [{"n": "lamp", "p": null}]}', l_0_n=(0.9, 90, 94), l_0_p=(0.9,))
    second = part('{"l": [{"n": "lamp", "p": 5}]}', l_0_n=(0.9, 90, 94), l_0_p=(0.9, 101, 102))
    assert merged(first, second)[0] == '{"l": [{"n": "lamp", "p": 5}]}'


@pytest.mark.parametrize(
    ("schema", "first", "second", "place"),
    [
        ({"properties": {"l": {"maxItems": 1}}}, '{"l": [1]}', '{"l": [2]}', "l"),
        ({"maxProperties": 1}, '{"k": 1}', '{"l": [2]}', "answer"),
    ],
)
def test_where_the_whole_would_be_invalid_one_part_is_taken_and_a_note_says_so(schema, first, second, place):
    value, _, [note] = merged(part(first), part(second, l_0=(0.9,)), schema=schema)
    assert value == second
    assert note.startswith(f"{place} is from one part")


def test_a_list_or_an_item_that_was_overruled_in_one_part_is_so_in_the_whole():
    parts = [part('{"a": [1]}'), part('{"a": [2]}')._replace(overruled=["/a", "/a/0"])]
    assert merge(parts, lambda _: None, lambda *_: None)[0].overruled == ["/a", "/a/1"]


def listing(items, text="Some words."):
    return part(json.dumps({"l": items}), text)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([{"n": "tea"}, {"n": "jam"}]), max_size=12), st.integers(0, 12), st.integers(0, 12))
def test_equal_items_with_no_evidence_are_neither_lost_nor_doubled_where_parts_meet(items, one, other):
    start, end = sorted((one, other))
    value, _, flags = merged(listing(items[:end]), listing(items[start:]), seam=listing(items[start:end]))
    assert (json.loads(value)["l"], flags) == (items, [])


@pytest.mark.parametrize("seam", [None, listing(["tea", "rum"])], ids=["failed", "read otherwise"])
def test_a_list_is_flagged_if_its_seam_does_not_settle_the_repeats(seam):
    flags = merged(listing(["tea", "tea"]), listing(["tea", "jam"]), seam=seam)[2]
    assert flags == ["l may have an item twice, where a part and a part meet"]


def test_topics_that_several_parts_give_are_listed_once_and_pictures_are_not_taken_for_such():
    value, _, [flag] = merged(listing(["law", "tax"]), listing(["tax"]))
    assert (value, "several parts gave the same" in flag) == ('{"l": ["law", "tax"]}', True)
    assert merged(listing(["tax"], ""), listing(["tax"], ""), seam=listing([]))[::2] == ('{"l": ["tax", "tax"]}', [])


@pytest.mark.parametrize(("other", "is_flagged"), [("It shall deliver.", False), ("No penalties apply.", True)])
def test_a_sure_no_never_beats_a_yes_and_is_named_if_its_part_speaks_of_the_field(other, is_flagged):
    no, yes = (
        part('{"penalty": false}', other, penalty=(0.99,)),
        part('{"penalty": true}', "A penalty.", penalty=(0.8,)),
    )
    value, _, flags = merged(no, yes, no)
    assert value == '{"penalty": true}'
    assert flags == (["penalty differs: true in a part, false in a part"] if is_flagged else [])


def test_an_option_comes_from_the_part_that_speaks_of_its_field():
    def choosing(option, text, chance):
        fields = {"/renewal": Field(chance, probabilities={option: chance})}
        return Judged({"renewal": option}, fields, [], "a part", text)

    parts = choosing("none", "It shall deliver.", 0.99), choosing("yearly", "It renews each year.", 0.8)
    assert merged(*parts) == ('{"renewal": "yearly"}', {"/renewal": 0.8}, [])


def test_a_value_that_a_part_made_up_is_no_rival_to_one_with_evidence():
    parts = part('{"fee": 0}', fee=(0.5,)), part('{"fee": 9}', fee=(0.4, 7, 8))
    assert merged(*parts) == ('{"fee": 9}', {"/fee": 0.4}, [])

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from thinkstrict_tui.request import Endpoint, as_curl, as_python
from thinkstrict_tui.wording import json_answer

LETTERS = st.text('ab"\\/{[,: é', max_size=5)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | LETTERS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(LETTERS, inner, max_size=3),
    max_leaves=8,
)


@settings(deadline=None, derandomize=True, suppress_health_check=["too_slow"])
@given(VALUES, st.integers(0, 60))
def test_json_is_laid_out_as_it_streams_and_never_moves(value, cut):
    text, laid_out = json.dumps(value, ensure_ascii=False), json.dumps(value, ensure_ascii=False, indent=2)
    assert json_answer(text, ()).plain == laid_out
    assert laid_out.startswith(json_answer(text[:cut], ()).plain)


def test_only_overruled_values_are_marked():
    answer = json_answer('{"qty": 1, "a/b": [{"qty": 2}, {"qty": 3}], "n": 1.10}', ["/a~1b/1/qty", "/n"])
    assert [answer.plain[span.start : span.end] for span in answer.spans if "underline" in span.style] == ["3", "1.10"]


def test_a_snippet_names_the_key_only_where_there_is_one():
    for write in (as_curl, as_python):
        keyed, open_ = (write(Endpoint("http://127.0.0.1:8080", keyed), {"messages": []}) for keyed in (True, False))
        assert "THINKSTRICT_API_KEY" in keyed
        assert "THINKSTRICT_API_KEY" not in open_

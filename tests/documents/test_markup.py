import pytest

from tests.pictures import encoded, noise, saved
from thinkstrict.documents.document import DocumentError
from thinkstrict.documents.reading import HTML, read_document

SEEN = {
    "form": (
        '<p>Name: <input value="Ada"><input type=hidden value=7><input type=password value=x></p>'
        "<p>Plan: <select><option>Basic<option selected>Premium</select><select><option>first<option>second</select>"
        "<p><input type=checkbox checked> Smoker <input type=radio> Diabetic<textarea>a\nb</textarea>",
        "Name: Ada\nPlan: Premium first\n[x] Smoker [ ] Diabetic a\nb",
    ),
    "hidden": (
        '<p>paid</p><div hidden>a</div><div style="DISPLAY : NONE">b</div><template>c</template><script>d</script>'
        '<div style="max-height:0;overflow:hidden">e</div>'
        '<p style="visibility:hidden">f<b style="visibility:visible">g',
        "paid\ng",
    ),
    "hidden by a style sheet": (
        "<style>.tab, .wide {display:none} .tab.on {display:block} @media print {.on {display:none}}"
        "@media (min-width:600px) {.wide {display:block}} @media (max-width:600px) {.wide {display:none}}</style>"
        "<style media=print>p {display:none}</style><p class=tab>a<p class='tab on'>b<p class=wide>c",
        "b\nc",
    ),
    "a body that waits for a script": ("<body style='display:none'>a", "a"),
    "raised": (
        "$19<sup>99</sup> on the 1<sup>st</sup>, 10<span style='vertical-align:super'>-6</span>, 101<sub>2</sub>",
        "$19^99 on the 1st, 10^-6, 101_2",
    ),
    "struck": (
        "<style>.was {text-decoration:line-through}</style><s>500</s>450 <b class=was>9</b>8",
        "~~500~~ 450 ~~9~~ 8",
    ),
    "side by side": ("<div style='display:flex'><span>2</span><span>30</span></div>1<b>2</b>", "2 30\n12"),
    "lists": (
        "<h2>Terms</h2><ol start=3><li><p>a<ol type=i><li value=4>b<li>c</ol><li>d<ul><li>e</ul></ol>",
        "## Terms\n3. a\n  iv. b\n  v. c\n4. d\n  - e",
    ),
    "spaces": ("a &nbsp; \n b&shy;c<br><br><br>d<pre>1   2\n  3</pre>", "a bc\n\nd\n1   2\n  3"),
    "merged cells": (
        "<table><tr><th>Order<th>Qty<th>Price<tr><td rowspan=2>7<td>2<td>30<tr><td>5<td>4|0<tr><td colspan=2>Sum<td>70",
        "| Order | Qty | Price |\n|---|---|---|\n| 7 | 2 | 30 |\n| 7 | 5 | 4\\|0 |\n| Sum | | 70 |",
    ),
    "a title, a spacer and a hidden cell": (
        "<table><tr><td colspan=3>Stock<tr><td>a<td>&nbsp;<td hidden>x<td>b<tr><td>1<br>one<td><td>2",
        "Stock\n| a | b |\n|---|---|\n| 1; one | 2 |",
    ),
    "tables that lay out a mail": (
        "<table><tr><td><td><table><tr><td>Thanks<tr><td><table><tr><td>a<td>b<tr><td>1<td>2</table></table><td>Shop",
        "Thanks\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\nShop",
    ),
    "a table in a table's cell": (
        "<table><tr><th>Item<th>Qty<tr><td>Kit<table><tr><td>M8<td>4<tr><td>M6<td>2</table><td>1",
        "| Item | Qty |\n|---|---|\n| Kit; M8, 4; M6, 2 | 1 |",
    ),
    "two tables": ("<table><tr><td>a<td>b</table>" * 2, "| a | b |\n|---|---|\n\n| a | b |\n|---|---|"),
    "tags that are never closed": ("<font><div>a" * 2000, "\n".join("a" * 2000)),
    "no end tags": ("<table>" + "<tr><td>a<td>1" * 200, "| a | 1 |\n|---|---|" + "\n| a | 1 |" * 199),
}


@pytest.mark.parametrize(("markup", "text"), SEEN.values(), ids=SEEN)
def test_a_page_reads_as_a_browser_shows_it(markup, text):
    assert read_document(markup.encode(), HTML).text == text


@pytest.mark.parametrize(
    ("head", "encoding"), [("", "utf-8"), ("", "cp1252"), ("", "utf-16"), ("<meta charset=iso-8859-1>", "cp1252")]
)
def test_a_page_is_decoded_as_a_browser_does(head, encoding):
    assert read_document(f"{head}Müller: 12 €".encode(encoding), HTML).text == "Müller: 12 €"


def test_a_linked_picture_is_noted_or_if_large_flagged_and_an_icon_is_skipped():
    icon = f'<img src="data:image/png;base64,{encoded(saved(noise(size=(16, 16))))}">'
    document = read_document(f"{icon}<img src=logo.png alt=ACME>".encode(), HTML)
    assert (document.text, document.unread) == ("ACME", ())
    assert document.notes == ("pictures that are only linked were not read",)
    assert "large picture" in read_document(b"Scan: <img src=a.jpg width=600 height=800>", HTML).unread[0]


def test_a_merged_cell_that_would_repeat_past_the_limit_is_refused():
    markup = f"<table><tr><td>a<td>b<tr><td rowspan=0>{'x' * 100_000}" + "<tr><td>1" * 300
    with pytest.raises(DocumentError, match="limit of 20,000,000 characters"):
        read_document(markup.encode(), HTML)

"""Says what is wrong with JSON that a person wrote."""

import json

_SLIPS = {
    "/": "JSON has no comments",
    "#": "JSON has no comments",
    "'": 'JSON is quoted with "',
    "“": 'JSON is quoted with ", not with curly quotes',
    "`": "remove the Markdown fence",
    "\xa0": "this is a no-break space",
}


def json_fault(error: json.JSONDecodeError) -> str:
    """The parser's words, or the slip of hand that they come from."""
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if not before and not after:
        return "not JSON (it is empty)"
    if (before.endswith(",") and after.startswith(("}", "]"))) or "trailing comma" in error.msg:
        return "not JSON (a comma after the last item)"
    return f"not JSON ({_SLIPS.get(after[:1], error.msg.removesuffix(' at'))})"

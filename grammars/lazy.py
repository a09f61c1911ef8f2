"""The lazy root: one grammar for a whole reply, in which the thought is free and the answer is not."""

from dataclasses import replace

from grammars.errors import GrammarError
from grammars.gbnf.blocks import Piece, blank_rules, laid_out
from grammars.gbnf.scanning import scan
from grammars.gbnf.text import literal
from grammars.gbnf.writer import write
from grammars.grammar import Grammar

_BRIDGE = r"bridge ::= [ \t\r\n]{0,4}"


def lazy_root(
    answer: Grammar, open: str = "<think>", close: str = "</think>", close_token: int | None = None
) -> Grammar:
    """GBNF for stock llama.cpp that admits a thought up to `close`, a little whitespace, and then `answer`.

    The reply may open a thought, continue one that the prompt opened, or have none. It can end only after a whole
    answer. If the prompt always opens the thought, give an empty `open`: the reply must then close it. With
    `close_token`, only that token closes the thought, which may then contain the tag as plain text.
    """
    if not close or "\0" in close:
        raise GrammarError("a thought needs a closing tag that a model can write; give one, such as </think>")
    if close_token is not None and not 0 <= close_token < 2**31:
        raise GrammarError(f"{close_token} is not a token's id; give the closing tag's, or None")
    # The opening tag matches as part of the thought's free text, unless it contains the closing tag.
    opening = f"{literal(open)}? " if close in open and close_token is None else ""
    root = f"root ::= ({opening}thought)? bridge answer" if open else "root ::= thought bridge answer"
    thought = _up_to(close) if close_token is None else f"thought ::= !<[{close_token}]>* <[{close_token}]>"
    piece = Piece.of(answer)
    rules = blank_rules()
    rules.bodies["root"] = piece.body
    return replace(answer, gbnf=laid_out(rules, piece.blocks, head="\n".join([root, _BRIDGE, thought])))


def _up_to(close: str) -> str:
    rules = blank_rules()
    scan(rules, "root", {close: ()}, may_end=False)
    return "thought ::= thought-root\n" + write(rules, "thought-").strip()

import json

import pytest

from thinkstrict_tui.chat import Chat, Constraint, Prefill, Settings, Turn
from thinkstrict_tui.errors import Problem
from thinkstrict_tui.history import History


def turn(prompt):
    return Turn.asking(prompt, Constraint(), Settings(), Prefill())


def test_two_windows_on_one_chat_lose_no_turn(tmp_path):
    one, other = History(tmp_path), History(tmp_path)
    one.save(chat := Chat(turns=[turn("first")]))
    same = other.open(chat.id)
    for history, each, prompt in [(one, chat, "here"), (other, same, "there")]:
        each.turns.append(turn(prompt))
        history.save(each)
    assert sorted(one.open(entry.id).turns[-1].prompt for entry in one.entries()) == ["here", "there"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"version": 2, "turns": "other"}', "is in format 2"),
        ('{"version": 1, "turns": [{"prom', "Invalid JSON"),
        ('{"version": 1, "turns": [{}]}', "/turns/0/prompt"),
    ],
)
def test_a_file_that_cannot_be_read_hides_no_other_and_says_why(text, cause, tmp_path):
    history = History(tmp_path)
    history.save(Chat(turns=[turn("good\none")]))
    (tmp_path / "bad.json").write_text(text)
    assert {entry.title for entry in history.entries()} == {"good one", "(bad.json can't be read)"}
    with pytest.raises(Problem, match=cause):
        history.open("bad")


def test_a_chat_of_the_first_format_opens(tmp_path):
    reply = {"settings": {"think": False}, "state": "finished", "answer": "yes", "report": {"valid": True}}
    saved = {"prompt": "Well?", "constraint": {"kind": "choice", "text": "yes\nno"}, "replies": [reply]}
    (tmp_path / "old.json").write_text(json.dumps({"version": 1, "settings": {"seed": 3}, "turns": [saved]}))
    chat = History(tmp_path).open("old")
    assert (chat.id, chat.settings.seed, chat.turns[0].replies[0].answer) == ("old", 3, "yes")

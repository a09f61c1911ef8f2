"""The main screens. The chat is a saved one, so that no speed or sampling enters a picture."""

import pytest

from tests.tui.driver import SCHEMA, THOUGHT, User, application
from thinkstrict_tui.chat import Chat, Constraint, Reply, Report, Settings, Turn
from thinkstrict_tui.history import History

FIGURES = {"state": "finished", "answer_tokens": 6, "tokens_per_second": 12.5}
THINKING = Reply(
    settings=Settings(),
    thought=THOUGHT,
    thought_tokens=7,
    answer='{"sum": 4}',
    report=Report(valid=True, thought_ended_by="model"),
    **FIGURES,
)
DIRECT = Reply(
    settings=Settings(think=False), answer='{"sum": 22}', report=Report(valid=True, overruled=["/sum"]), **FIGURES
)
PROSE = THINKING.model_copy(update={"answer": "It is **four**:\n\n- two\n- and two", "report": Report()})
TURNS = [
    Turn(prompt="What is 2 + 2?", constraint=Constraint(), replies=[PROSE]),
    Turn(prompt="In JSON, please.", constraint=Constraint(kind="schema", text=SCHEMA), replies=[THINKING, DIRECT]),
]


async def reopen(user):
    await user.opens("ctrl+o", "What is 2 + 2?")
    await user.confirms("down")
    await user.sees("in /sum", "^r Retry")


async def welcome(user):
    await user.sees("sends a message")


async def workbench(user):
    await reopen(user)
    # A fault, and not a grammar, so that a change in the compiler's output does not change the picture.
    await user.press("f6", "ctrl+f", "ctrl+g", "end", "x")
    await user.sees("not JSON", THOUGHT)


async def edit(user):
    await reopen(user)
    await user.opens("ctrl+l", "Edit and continue")


async def settings(user):
    await user.opens("f2", "Settings")


async def keys(user):
    await user.opens("f1", "Keys")


SCENES = [(welcome, 80), (reopen, 80), (workbench, 160), (edit, 80), (settings, 80), (keys, 80)]


@pytest.mark.parametrize(("scene", "width"), SCENES)
def test_a_screen_looks_as_it_did(scene, width, snap_compare, server, tmp_path):
    History(tmp_path).save(Chat(turns=TURNS))
    app = application(server.url, tmp_path)
    app.animation_level = "none"

    async def play(pilot):
        user = User(pilot)
        await user.sees("scripted", "f1 Help")
        await scene(user)
        await user.settled()

    assert snap_compare(app, terminal_size=(width, width * 3 // 10), run_before=play)

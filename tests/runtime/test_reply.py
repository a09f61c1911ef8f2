import asyncio
from pathlib import Path

from tests.scripted import OPENS_THOUGHT, ScriptedBackend, ScriptedEngine, babbles, tagged
from thinkstrict.engine.protocol.model import Settings
from thinkstrict.models.catalog import Model
from thinkstrict.runtime.host import Host
from thinkstrict.runtime.reply import Reply
from thinkstrict.server.dialects.chat import ChatBody


def test_answer_now_is_kept_while_the_request_compiles():
    async def scenario():
        backend = ScriptedBackend(tagged(), babbles, template=OPENS_THOUGHT)
        host = Host(
            Model(name="m", sources=()), Settings(Path(), 4096), engine=lambda each: ScriptedEngine(each, backend)
        )
        await host.start()
        reply = Reply(
            host, ChatBody.read({"messages": [{"role": "user", "content": "Hi"}], "regex": "a"}).read_asks(), ""
        )
        host.in_flight.answer_now(reply.id)
        await reply.start()
        await reply.finish()
        await host.close()
        return reply

    reply = asyncio.run(scenario())
    assert (reply.report()["thought_ended_by"], reply.usage.thought_tokens) == ("request", 0)

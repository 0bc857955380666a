import asyncio
from itertools import count

import pytest

from evaltrail.domain.scoring.requests import CallFailed
from tests.support.targets import OpenTarget, function

BOT = """
    import os, pathlib, threading, time

    said = {}

    def answer(question, data):
        said.setdefault(data, []).append(question)
        if question == "wait once" and not os.path.exists("waited"):
            pathlib.Path("waited").touch()
            time.sleep(60)
        if question == "crash":
            os._exit(3)
        return {"said": said[data], "process": os.getpid(), "thread": threading.get_ident()}
"""
SESSIONS = count()


class Conversation:
    """Says each text in turn, and awaits each function among them."""

    def __init__(self, *turns):
        self.turns, self.starts = turns, 0

    async def talk(self, caller):
        self.starts += 1
        session, self.outputs = f"session {next(SESSIONS)}", []
        for turn in self.turns:
            if callable(turn):
                await turn()
            else:
                self.outputs.append((await OpenTarget(caller)(turn, session)).output)

    def seen(self, key):
        return {output[key] for output in self.outputs}


@pytest.mark.parametrize(("concurrency", "isolated", "processes"), [(1, False, 1), (3, False, 1), (3, True, 3)])
async def test_the_turns_of_a_conversation_reach_one_process_and_one_thread(tmp_path, concurrency, isolated, processes):
    talks = [Conversation(*(f"{name}{turn}" for turn in range(5))) for name in "abc"]
    async with function(tmp_path, BOT, options={"isolated": isolated}, concurrency=concurrency) as bot:
        await asyncio.gather(*(bot.caller.in_session(each.talk) for each in talks))
    for each in talks:
        assert each.outputs[-1]["said"] == list(each.turns)
        assert len(each.seen("process")) == len(each.seen("thread")) == 1
    assert len({each.outputs[0]["process"] for each in talks}) == processes


async def test_a_conversation_starts_again_if_another_crashes_its_worker_during_a_turn(tmp_path):
    async def until_waiting():
        while not (tmp_path / "waited").exists():
            await asyncio.sleep(0.01)

    bystander, culprit = Conversation("hi", "wait once", "bye"), Conversation(until_waiting, "crash")
    async with function(tmp_path, BOT) as bot:
        sessions = (bot.caller.in_session(each.talk) for each in (bystander, culprit))
        _, failure = await asyncio.gather(*sessions, return_exceptions=True)
    assert (bystander.starts, bystander.outputs[-1]["said"]) == (2, ["hi", "wait once", "bye"])
    assert (culprit.starts, str(failure)) == (2, "bot.py:answer ended its process with exit code 3.")


async def test_a_conversation_starts_again_if_its_worker_is_lost_between_two_turns(tmp_path):
    async def crash_once():
        if bystander.starts == 1:
            with pytest.raises(CallFailed, match="exit code 3"):
                await bot.caller.in_session(culprit.talk)

    bystander, culprit = Conversation("hi", crash_once, "bye"), Conversation("crash")
    async with function(tmp_path, BOT) as bot:
        await bot.caller.in_session(bystander.talk)
    assert (bystander.starts, bystander.outputs[-1]["said"]) == (2, ["hi", "bye"])
    assert culprit.starts == 1


async def test_the_function_can_be_called_from_outside_while_a_conversation_holds_its_only_worker(tmp_path):
    async with function(tmp_path, BOT, concurrency=1) as bot:
        conversation = Conversation("hi", lambda: bot("as the user", "other"), "bye")
        await bot.caller.in_session(conversation.talk)
    assert conversation.outputs[-1]["said"] == ["hi", "bye"]

from contextlib import asynccontextmanager

import pytest

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.requests import CallFailed
from evaltrail.domain.suite.missing import Missing
from evaltrail.domain.suite.model import Connection
from evaltrail.domain.suite.templates import bind_template
from evaltrail.engine.calls.targets.conversations.users import open_user
from support.targets import COLUMNS, scope, services, write

GOAL = bind_template("{question}", COLUMNS)
TALK = [{"role": "user", "content": "Cancel my order."}, {"role": "assistant", "content": "Order 7?"}]
CASE = scope(question="Cancel order {7}.", data="expected")


@pytest.fixture
def model_user(tmp_path, server):
    @asynccontextmanager
    async def opened(*script, **settings):
        server.script = list(script)
        async with services(tmp_path, connections=[Connection("id", "c", server.url)]) as run:
            yield await open_user({"connection": "c", "model": "m", "goal": GOAL} | settings, run)

    return opened


async def test_a_model_is_done_only_when_it_says_so_and_no_last_request_is_lost(model_user, server):
    meanings = {
        "DONE": [None],
        "User: **DONE**": [None],
        '<think>It is DONE.</think> "DONE."': [None],
        "Thank you so much! Bye.\n\n[DONE]": [None],
        "Yes, cancel it. DONE": ["Yes, cancel it.", None],
        "DONE\nThanks, and cancel 8 too": ["Thanks, and cancel 8 too", None],
        "Done.": ["Done.", "more"],
        "I need it DONE!": ["I need it DONE!", "more"],
        "DONE deals are final?": ["DONE deals are final?", "more"],
        "Thanks!": ["Thanks!", "more"],
        'User: "Yes."\n\nAssistant: Cancelled.\n\nUser: DONE': ["Yes.", "more"],
    }
    async with model_user() as user:
        for answer, messages in meanings.items():
            server.script = [answer, "more"]
            assert [(await user.speak(CASE, TALK, "s")).message for _ in messages] == messages, answer
    system, _, own, latest = server.requests[0].body["messages"]
    assert system["content"].endswith("Cancel order {7}.") and "expected" not in str(server.requests[0].body)
    assert own == {"role": "assistant", "content": "Cancel my order."}
    assert latest["role"] == "user" and latest["content"].startswith("Order 7?")


async def test_a_reply_that_is_no_message_is_an_error_that_was_paid_for(model_user, server):
    faults = [(" ", TALK, "empty"), ("<think>Hm</think>", TALK, "only a thought"), ("DONE", [], "before it had said")]
    async with model_user() as user:
        for answer, talk, said in [*faults, ("Assistant: Cancelled. DONE", TALK, "no message of the user")]:
            server.script = [answer]
            with pytest.raises(CallFailed, match=said) as failure:
                await user.speak(CASE, talk, "s")
            assert failure.value.usage["output_tokens"] == 5 and len(failure.value.trace["calls"]) == 1
        with pytest.raises(Missing, match="goal is empty"):
            await user.speak(scope(question=" "), [], "s")


async def test_an_opening_message_is_never_the_last(model_user):
    async with model_user("Cancel 7. DONE", "Yes.") as user:
        assert [(await user.speak(CASE, talk, "s")).message for talk in ([], TALK)] == ["Cancel 7.", "Yes."]


async def test_a_function_gets_what_it_names_and_returns_a_text_or_none(tmp_path):
    source = """
        def user(message, session, goal, data="no column"):
            return {"nothing": None, "number": 1, "blank": " "}.get(goal, f"{message} {session} {goal} {data}")
    """
    write(tmp_path, {"user.py": source})
    async with services(tmp_path) as run:
        user = await open_user({"function": "user.py:user", "goal": GOAL}, run)
        said = [(await user.speak(scope(question="g", data="x"), talk, "s")).message for talk in ([], TALK)]
        assert said == ["None s g no column", "Order 7? s g no column"]
        assert (await user.speak(scope(question="nothing"), TALK, "s")).message is None
        for goal, problem in (("nothing", "before it had said"), ("number", "returned 1"), ("blank", "Return a")):
            with pytest.raises(CallFailed, match=problem):
                await user.speak(scope(question=goal), [], "s")
        for function, field in (("user.py:user", "goal"), ("absent.py:user", "function")):
            with pytest.raises(Refused) as refusal:
                await open_user({"function": function}, run)
            assert refusal.value.field == field

import json

from support.conversations import BOT, TURNS, bot, in_process, talk
from support.model_server import ModelServer, completion


def test_a_simulated_user_goes_on_until_it_is_done_or_out_of_turns_and_its_failure_is_its_own(tmp_path):
    conversation = {"user": {"function": "bot.py:user", "goal": "case.goal"}, "max_turns": 2}
    found = talk(tmp_path, bot(conversation), *({"goal": each} for each in ("short", "long", "crash")), code=BOT)
    assert [(found[name].trace["ended"], len(found[name].trace["turns"])) for name in ("c1", "c2")] == [
        ("done", 2),
        ("max_turns", 2),
    ]
    trial = found["c3"].trial
    assert (trial.outcome, trial.user_erred) == ("error", True)
    assert trial.error.startswith("The simulated user failed at turn 2: KeyError")


def test_a_conversation_starts_again_if_another_trial_crashes_the_worker_of_a_user_that_keeps_state(tmp_path):
    code = """
        import os, pathlib, time
        ASKED = {}

        def wait_for(name):
            while not os.path.exists(name):
                time.sleep(0.01)

        def reply(message):
            if message == "steady 1":
                pathlib.Path("begun").touch()
                wait_for("crashed")
            return message

        def user(goal, session):
            if goal == "crash":
                wait_for("begun")
                if os.path.exists("once"):
                    pathlib.Path("crashed").touch()
                pathlib.Path("once").touch()
                os._exit(3)
            ASKED[session] = ASKED.get(session, 0) + 1
            return f"{goal} {ASKED[session]}" if ASKED[session] < 3 else None
    """
    conversation = {"user": {"function": "bot.py:user", "goal": "case.goal"}}
    found = talk(tmp_path, bot(conversation), {"goal": "steady"}, {"goal": "crash"}, code=code)
    assert [turn["message"] for turn in found["c1"].trace["turns"]] == ["steady 1", "steady 2"]
    assert found["c2"].trial.user_erred


def test_a_model_user_goes_on_after_the_listed_turns_and_sees_no_expectation_and_is_paid_apart(tmp_path):
    def answer(request):
        if request.body["model"] == "bot":
            return completion(f"re: {request.prompt}", tokens=(100, 10))
        return completion("DONE" if "re: more" in request.prompt else "more", tokens=(7, 1))

    with ModelServer(answer) as server:
        prices = {"bot": {"input": 1e6}, "user": {"input": 1e6}}
        conversation = TURNS | {"user": {"connection": "m", "model": "user", "goal": "Get {goal}."}}
        target = bot(
            conversation,
            kind="chat",
            options={"connection": "m", "model": "bot", "system": "Hidden.", "prompt": "{turn.message}"},
        )
        case = {"turns": [{"say": "hi", "checks": [{"keywords": ["hi"], "name": "secret"}]}]}
        connections = [{"name": "m", "base_url": server.url, "prices": prices}]
        [detail] = talk(
            tmp_path, target, case | {"goal": "help", "expected": "secret"}, connections=connections
        ).values()
    assert (detail.trial.output, detail.trial.outcome) == ("re: more", "passed")
    assert (detail.trial.usage["cost"], detail.trial.user_usage["cost"]) == (200, 14)
    sent = json.dumps([each.body for each in server.requests if each.body["model"] == "user"])
    assert "Get help." in sent and "secret" not in sent and "Hidden" not in sent
    assert [each["content"] for each in server.requests[2].body["messages"]] == ["Hidden.", "hi", "re: hi", "more"]


def test_a_callable_can_be_the_user(tmp_path):
    conversation = {"user": lambda message: None if message == "go!" else "go"}
    _, [trial] = in_process(tmp_path, lambda message: message + "!", {"topic": "a"}, conversation=conversation)
    assert (trial["output"], trial["trace"]["ended"]) == ("go!", "done")

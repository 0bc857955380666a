"""Runs conversations with a small bot, from a suite file or through `evaluate`."""

import json

from evaltrail import evaluate
from support.cli import ok
from support.projects import run_suite, write_suite

TURNS = {"turns": "case.turns"}
BOT = """
    SEEN = {}

    def reply(message, history, session):
        SEEN.setdefault(session, []).append(message)
        assert [each["content"] for each in history[::2]] == SEEN[session][:-1]
        if message == "boom":
            raise ValueError("no")
        return f"{len(SEEN[session])}: {message}"

    def user(history, goal):
        if goal == "crash" and history:
            raise KeyError("lost")
        return None if goal == "short" and len(history) == 4 else f"about {goal}"
"""


def bot(conversation=TURNS, **more):
    return {
        "name": "bot",
        "kind": "python",
        "options": {"function": "bot.py:reply"},
        "conversation": conversation,
    } | more


def details(workspace, run):
    return {each.case: workspace.trials.get(run.run, each.key) for each in workspace.trials.list(run.run)}


def talk(tmp_path, target, *cases, code=None, **suite):
    workspace = write_suite(tmp_path, code, cases=list(cases), targets=[target], **suite)
    return details(workspace, run_suite(workspace, concurrency=8))


def in_process(tmp_path, target, *cases, **more):
    run = evaluate("s", cases=list(cases), target=target, folder=tmp_path, **{"conversation": TURNS} | more)
    return run, json.loads(ok(tmp_path, "run", "results", run.run, "--full", "--json").out)

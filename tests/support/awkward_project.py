"""A project whose names, values and errors hold wide characters, markup and terminal escapes."""

from support.projects import MATCH, close, write_suite
from support.tui import AWKWARD

BOT = """
    import os, time

    def answer(question):
        while question == "held" and not os.path.exists("go"):
            time.sleep(0.02)
        if "list[int]" in question:
            raise ValueError(question)
        return "返金は 14 日以内です [/] \\x1b[0m" if "返金" in question else "Hello"
"""
_BOT = {"name": "[b]ボット[/]", "kind": "python", "options": {"function": "bot.py:answer"}}
_SAVED = {"name": "list[int]", "kind": "recorded", "inputs": {"output": "case.expected"}}
_EVALUATORS = [MATCH | {"name": "一致 [/]"}, close(1)]


def _case(name, question, expected, **more):
    return {"name": name, "values": {"question": question, "expected": expected, **more}}


def write_awkward(folder):
    cases = [
        _case("返金 [/]", "返金の期限は？\n\x1b[1m急ぎです", "返金は 30 日以内です [/] \x1b[0m", 番号=[1, 2]),
        _case("list[int]", AWKWARD, "[bold]x[/bold]", 番号=[3]),
        _case("greeting", "Hi", "Hello") | {"must_pass": True},
    ]
    return write_suite(
        folder,
        BOT,
        name="窓口 [/] list[int]",
        columns={"question": "string", "expected": "string", "番号": "list[integer]"},
        cases=cases,
        connections=[{"name": "手元 [/]", "base_url": "http://127.0.0.1:8080/v1"}],
        targets=[_BOT, _SAVED],
        evaluators=_EVALUATORS,
    )


def write_held(folder):
    """Write a suite whose last case blocks until the file `go` exists."""
    cases = [_case("返金 [/]", "返金", "30 日"), _case("list[int]", AWKWARD, "x"), _case("greeting", "Hi", "Hello")]
    cases.append(_case("slow", "held", "Hello"))
    return write_suite(folder, BOT, name="窓口 [/]", cases=cases, targets=[_BOT], evaluators=_EVALUATORS)

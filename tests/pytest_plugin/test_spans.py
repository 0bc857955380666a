"""Marked tests that record their OpenTelemetry spans."""

import pytest

from support.cli import ok

AGENT = """
import json
from opentelemetry import trace

span = trace.get_tracer("bot").start_as_current_span

def tool(name):
    with span(f"execute_tool {name}"):
        pass

def reply(message):
    with span("invoke_agent support"):
        said = {"role": "user", "parts": [{"type": "text", "content": message}]}
        usage = {"gen_ai.usage.input_tokens": 100, "gen_ai.usage.output_tokens": 10, "gen_ai.request.model": "big"}
        with span("chat", attributes=usage | {"gen_ai.input.messages": json.dumps([said])}):
            pass
        tool("cancel_order" if "cancel" in message else "find_order")
        if "crash" in message:
            raise KeyError("order")
        return "Done."
"""
TESTS = """
import threading
import pytest
from agent import reply, span, tool

PRICES = [{"name": "prices", "prices": {"big": {"input": 2, "output": 8}}}]
pytestmark = pytest.mark.evaltrail("orders", spans=True, connections=PRICES)

def test_two_turns(trial):
    trial.output = reply("Where is it?")
    trial.check("span", tool="cancel_order", max=0)
    trial.output = reply("Please cancel it.")
    trial.check("tool_calls", expected=["find_order", "cancel_order"])
    trial.check("keywords", ["Please cancel it."], inputs={"actual": "trace.messages.2.content"})
    trial.check("cost", objectives={"usd": {"at_most": 0.001}})

def test_has_no_span_of_an_earlier_test(trial):
    trial.output = reply("Where is it?")
    trial.check("span", "cancel_order")

def test_sees_a_forbidden_tool_in_its_own_thread(trial):
    trial.output = reply("Where is it?")
    thread = threading.Thread(target=tool, args=["cancel_order"])
    thread.start()
    thread.join()
    trial.check("tool_calls", forbidden=["cancel_order"])

def test_makes_no_span(trial):
    trial.output = "Done."
    trial.check("tool_calls", forbidden=["cancel_order"])

@pytest.fixture
def in_older_thread():
    go = threading.Event()
    thread = threading.Thread(target=lambda: go.wait() and tool("cancel_order"))
    thread.start()
    return lambda: (go.set(), thread.join())

def test_cannot_tell_whose_span_it_is(in_older_thread, trial):
    trial.output = reply("Where is it?")
    in_older_thread()
    trial.check("tool_calls", forbidden=["cancel_order"])

def test_raises(trial):
    trial.output = reply("crash")
"""


def test_each_check_sees_the_spans_that_its_own_test_has_made_so_far(project):
    project.write({"agent.py": AGENT, "test_agent.py": TESTS})
    project.pytest()
    assert project.outcomes() == {
        "test_two_turns": "passed",
        "test_has_no_span_of_an_earlier_test": "failed",
        "test_sees_a_forbidden_tool_in_its_own_thread": "failed",
        "test_makes_no_span": "error",
        "test_cannot_tell_whose_span_it_is": "error",
        "test_raises": "error",
    }
    shown = ok(project.folder, "run", "results", "--case", "test_agent.py::test_two_turns").out
    assert "6 spans" in shown and "200 tokens in, 20 tokens out" in shown
    assert "execute_tool find_order" in ok(project.folder, "run", "results", "--case", "test_agent.py::test_raises").out


def test_a_partial_session_keeps_the_spans_that_a_marker_in_another_file_asked_for(project):
    body = "def test_it(trial):\n    trial.output = reply('Hi')\n    trial.check('span', 'find_order')\n"
    head = "import pytest\nfrom agent import reply\n@pytest.mark.evaltrail('orders'{})\n"
    project.write({"agent.py": AGENT, "test_a.py": head.format("") + body})
    assert "`spans=True` on a pytest marker" in project.pytest().text
    project.write({"test_b.py": head.format(", spans=True") + body})
    assert project.pytest().code == 0
    assert project.pytest("test_a.py").code == 0


@pytest.mark.slow
def test_a_check_inside_an_open_span_is_an_error(project):
    body = """
        def test_inside(trial):
            with span("invoke_agent"):
                trial.output = "Done."
                trial.check("tool_calls", forbidden=["cancel_order"])
    """
    head = "import pytest\nfrom agent import span\npytestmark = pytest.mark.evaltrail('orders', spans=True)"
    project.write({"agent.py": AGENT, "test_agent.py": head + body.replace("\n        ", "\n")})
    assert "1 span had not ended when the check was made" in project.pytest().text
    assert project.outcomes() == {"test_inside": "error"}


@pytest.mark.parametrize(
    ("value", "variables", "problem"),
    [("'yes'", {}, "`spans` should be True or False"), ("True", {"OTEL_SDK_DISABLED": "true"}, "OTEL_SDK_DISABLED")],
)
def test_spans_that_cannot_be_recorded_are_refused_before_any_test(project, value, variables, problem):
    project.write({"test_a.py": f"import pytest\n@pytest.mark.evaltrail('s', spans={value})\ndef test_it(): pass"})
    session = project.pytest(**variables)
    assert session.code == 4 and problem in session.text

import pytest

from evaltrail.domain.errors import Refused
from support.agent_spans import agent, asks, model, retrieval, span, tool, trace_of, usage
from support.scoring import scope, scorer

SEARCH = tool("search_docs", 2, 4, {"q": "a"})
SPANS = [
    agent(),
    tool("login", 1, 2, {}),
    SEARCH,
    tool("search_docs", 2.5, 3.5, {"q": "a"}, parent=SEARCH),
    tool("search_web", 3, 9, {"q": "b"}, error="Timeout"),
    span("GET /items/[id]", 9, 10, {"http.status": 200, "url": "https://shop/items/7"}),
]
WHOLE, PARTIAL = trace_of(*SPANS), trace_of(*SPANS, incomplete="Some are late.")
ASKED = {"gen_ai.response.finish_reasons": ["tool_calls"]}
PLAIN = trace_of(SPANS[-1])
NO_CONTENT = trace_of(tool("rm", 0, 1), tool("ls", 1, 2, {"path": "/"}))


def check(trace, kind_name="span", inputs=None, **options):
    return scorer(kind_name, options=options, inputs=inputs or {}).evaluate(scope("out", trace))


@pytest.mark.parametrize(
    ("options", "fault", "if_some_are_missing"),
    [
        ({"name": "search_*"}, None, "passed"),
        ({"name": "GET /items/[id]"}, None, "passed"),
        ({"tool": "search_*", "min": 2}, None, "passed"),
        ({"attributes": {"http.status": 200, "url": "*/items/?"}}, None, "passed"),
        ({"name": "search"}, 'no span with name "search"', "error"),
        ({"attributes": {"http.status": 500}}, "no span with attributes", "error"),
        ({"tool": "search_*", "min": 3}, '2 spans with tool "search_*", below the minimum of 3', "error"),
        ({"tool": "rm", "max": 0}, None, "error"),
        ({"kind": "tool", "max": 3}, None, "error"),
        ({"kind": "tool", "max": 2}, '3 spans with kind "tool", above the maximum of 2', "failed"),
        ({"max_errors": 0}, '"execute_tool search_web" failed with "Timeout"', "failed"),
        ({"name": "search_docs", "max_errors": 0}, None, "error"),
        ({"name": "search_*", "max_seconds": 6}, None, "error"),
        ({"name": "search_*", "max_seconds": 5}, '"execute_tool search_web" took 6 s', "failed"),
        ({"name": "search_*", "after": "login"}, None, "error"),
        ({"name": "search_web", "after": "search_docs*"}, 'began before any "search_docs*" had ended', "error"),
        ({"name": "login", "before": "search_*"}, None, "error"),
        ({"name": "search_docs", "before": "search_web"}, 'had not ended when "search_web" began', "failed"),
        ({"name": "login", "before": "pay"}, 'no span is named "pay"', "error"),
    ],
)
def test_a_span_check_gives_no_verdict_that_a_missing_span_could_overturn(options, fault, if_some_are_missing):
    result = check(WHOLE, **options)
    assert result.outcome == ("failed" if fault else "passed")
    if fault:
        assert fault in result.notes["reason"]
        assert '"execute_tool login", "execute_tool search_docs" (2 times)' in result.notes["reason"]
    assert check(PARTIAL, **options).outcome == if_some_are_missing


@pytest.mark.parametrize(
    ("trace", "options", "why"),
    [
        ({}, {"name": "rm", "max": 0}, "Set `spans: true`"),
        (trace_of(), {"name": "rm", "max": 0}, "made no spans"),
        (PLAIN, {"name": "rm", "max": 0}, "give `kind: other`"),
        (trace_of(model(0, 1, asks("rm"))), {"name": "rm", "max": 0}, "The model called rm"),
        (trace_of(span("a", 0, 1, unfinished=True)), {"max_seconds": 5}, "had not ended"),
        (NO_CONTENT, {"attributes": {"gen_ai.tool.call.arguments": "*etc*"}, "max": 0}, "not recorded"),
        (trace_of(span("a", 0, 1, {"sql": " " * 20_000 + "DROP"})), {"attributes": {"sql": "*DROP"}, "max": 0}, "cut"),
    ],
)
def test_what_the_spans_cannot_show_is_not_taken_to_be_absent(trace, options, why):
    result = check(trace, **options)
    assert result.outcome == "error"
    assert why in result.error


def test_spans_of_no_convention_can_be_checked_for_what_they_are():
    assert check(PLAIN, name="DELETE *", kind="other", max=0).outcome == "passed"
    assert check(PLAIN, name="GET *", max=1).outcome == "passed"


@pytest.mark.parametrize(
    "options", [{}, {"after": "a"}, {"name": " "}, {"min": 2, "max": 1}, {"kind": "llm"}, {"attributes": ["a"]}]
)
def test_a_span_check_that_cannot_work_is_refused(options):
    with pytest.raises(Refused):
        scorer("span", options=options)


def test_missing_spans_of_no_convention_unsettle_only_the_checks_that_could_choose_them():
    trace = WHOLE | {"gaps": {"other_spans": "One is lost."}}
    assert check(trace, tool="rm", max=0).outcome == check(trace, kind="tool", max=3).outcome == "passed"
    for options in ({"name": "DELETE *", "max": 0}, {"tool": "login", "before": "search_*"}):
        assert "One is lost." in check(trace, **options).error
    assert "One is lost." in check(trace, "exact_match", {"actual": "trace.spans.0.name"}, expected="x").error


def test_an_empty_cell_does_not_widen_a_span_check():
    result = scorer("span", inputs={"name": "case.@wanted"}).evaluate(scope("out", WHOLE, wanted=None))
    assert "`name` has no value" in result.error


@pytest.mark.parametrize(
    ("trace", "why"),
    [
        (trace_of(), "made no spans"),
        (PLAIN, "GenAI or OpenInference"),
        (PARTIAL, "Some are late."),
        (trace_of(model(0, 1)), "doesn't say which tools"),
        (trace_of(agent(attributes=usage(5, 5))), "doesn't say which tools"),
        (
            trace_of(agent(), model(0, 1, attributes=ASKED), model(1, 2, attributes=ASKED), tool("ls", 2, 3)),
            "which tools",
        ),
        (trace_of(model(0, 1, attributes=ASKED)), "doesn't say which"),
        (trace_of(model(0, 1, attributes={"gen_ai.output.messages": '[{"role": "assistant", "par'})), "can't be read"),
    ],
)
def test_a_forbidden_tool_is_an_error_if_the_spans_could_hide_its_call(trace, why):
    for inputs in ({}, {"actual": "trace.tool_calls"}):
        assert why in check(trace, "tool_calls", inputs, forbidden=["rm"]).error


def test_an_agent_that_called_no_forbidden_tool_passes_even_without_content():
    ended = model(0, 1, attributes={"gen_ai.response.finish_reasons": ["stop"]})
    for trace in (
        trace_of(ended),
        trace_of(agent(), model(0, 1)),
        trace_of(model(0, 1, attributes=ASKED), tool("ls", 1, 2)),
    ):
        assert check(trace, "tool_calls", forbidden=["rm"]).outcome == "passed"


@pytest.mark.parametrize(
    ("options", "outcome"),
    [
        ({"expected": ["rm", {"name": "ls", "arguments": {"path": "/"}}], "ordered": True}, "passed"),
        ({"forbidden": ["rm"]}, "failed"),
        ({"expected": [{"name": "rm", "arguments": {"path": "/"}}, "cp"]}, "failed"),
        ({"expected": [{"name": "rm", "arguments": {"path": "/"}}]}, "error"),
        ({"expected": [{"name": "rm", "arguments": {}}], "arguments": "exact"}, "error"),
        ({"tools": [{"name": "rm"}, {"name": "ls"}]}, "error"),
    ],
)
def test_arguments_that_were_not_recorded_neither_match_nor_miss(options, outcome):
    for inputs in ({}, {"actual": "trace.tool_calls"}):
        result = check(NO_CONTENT, "tool_calls", inputs, **options)
        assert result.outcome == outcome
        assert outcome != "error" or "don't record the arguments of rm" in result.error


def test_a_path_into_arguments_that_were_not_recorded_is_an_error():
    outcomes = {
        path: check(NO_CONTENT, "keywords", {"actual": f"trace.tool_calls.{path}"}, keywords=["/"]).outcome
        for path in ("0.arguments.path", "-2.arguments.path", "1.arguments.path", "0.name")
    }
    assert list(outcomes.values()) == ["error", "error", "passed", "failed"]


def test_a_judge_of_steps_does_not_fail_an_agent_whose_messages_were_not_recorded():
    judge = scorer("trajectory", options={"model": "m", "question": "q"})
    assert "record no messages" in judge.evaluate(scope("out", trace_of(agent(), model(0, 1)))).error


def test_a_cost_limit_says_why_the_cost_is_unknown():
    limited = scorer("cost", objectives={"usd": {"at_most": 1}})
    for trace, why in ((PLAIN, "No span records"), (trace_of(model(0, 1, "x", name="new")), "'new' has no price")):
        assert why in limited.evaluate(scope("out", trace)).error


def test_documents_that_no_span_shows_are_an_error_and_not_a_miss():
    ids = {"actual": "trace.document_ids"}
    assert check(trace_of(retrieval(0, 1, {"a": "A", "b": "B"})), "retrieval", ids, expected="b").metrics["recall"] == 1
    assert "no retrieval span" in check(WHOLE, "retrieval", ids, expected="b").error

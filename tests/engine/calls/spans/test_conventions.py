import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evaltrail.domain.spans.capping import MAX_SPAN_TEXT, MAX_SPANS, MAX_SPANS_SIZE
from evaltrail.domain.text.jsontext import dumps
from support.agent_spans import PRICES, agent, asks, model, read, retrieval, said, services, span, tool, trace_of, usage
from support.scoring import JSON

ARGUMENTS = '{"city": "Oslo"}'
OPENAI_CALL = {"id": "c1", "type": "function", "function": {"name": "weather", "arguments": ARGUMENTS}}
OPENAI_ASK = {"role": "assistant", "tool_calls": [OPENAI_CALL]}
OLD = {"gen_ai.request.model": "big", "gen_ai.usage.prompt_tokens": 100, "gen_ai.usage.completion_tokens": 10}
OPENINFERENCE = {
    "openinference.span.kind": "LLM",
    "llm.model_name": "big",
    "llm.token_count.prompt": 100,
    "llm.token_count.completion": 10,
}
ONE_CALL = (100 * 2 + 10 * 8) / 1e6
FORMS = {
    "current": model(0, 1, asks("weather", "c1", city="Oslo"), given=[said("user", "Oslo?")]),
    "indexed": span(
        "openai.chat",
        0,
        1,
        OLD
        | {"llm.request.type": "chat", "gen_ai.prompt.0.role": "user", "gen_ai.prompt.0.content": "Oslo?"}
        | {
            f"gen_ai.completion.0.tool_calls.0.{key}": it
            for key, it in (OPENAI_CALL["function"] | {"id": "c1"}).items()
        },
    ),
    "content events": span(
        "chat",
        0,
        1,
        OLD,
        events=[
            ("gen_ai.content.prompt", {"gen_ai.prompt": json.dumps([{"role": "user", "content": "Oslo?"}])}),
            ("gen_ai.content.completion", {"gen_ai.completion": json.dumps([OPENAI_ASK])}),
        ],
    ),
    "message events": span(
        "chat",
        0,
        1,
        OLD,
        events=[
            ("gen_ai.user.message", {"gen_ai.event.content": '{"content": "Oslo?"}'}),
            ("gen_ai.choice", {"gen_ai.event.content": json.dumps({"index": 0, "message": OPENAI_ASK})}),
        ],
    ),
    "events of blocks": span(
        "chat",
        0,
        1,
        OLD,
        events=[
            ("gen_ai.user.message", {"content": '[{"text": "Oslo?"}]'}),
            (
                "gen_ai.choice",
                {"message": '[{"toolUse": {"toolUseId": "c1", "name": "weather", "input": {"city": "Oslo"}}}]'},
            ),
        ],
    ),
    "events attribute": span(
        "chat",
        0,
        1,
        OLD
        | {
            "events": json.dumps(
                [
                    {"event.name": "gen_ai.user.message", "role": "user", "content": "Oslo?"},
                    {"event.name": "gen_ai.choice", "index": 0, "message": OPENAI_ASK},
                ]
            )
        },
    ),
    "openinference": span(
        "ChatCompletion",
        0,
        1,
        OPENINFERENCE
        | {
            "llm.input_messages.0.message.role": "user",
            "llm.input_messages.0.message.contents.0.message_content.type": "text",
            "llm.input_messages.0.message.contents.0.message_content.text": "Oslo?",
            "llm.output_messages.0.message.role": "assistant",
            "llm.output_messages.0.message.tool_calls.0.tool_call.id": "c1",
            "llm.output_messages.0.message.tool_calls.0.tool_call.function.name": "weather",
            "llm.output_messages.0.message.tool_calls.0.tool_call.function.arguments": ARGUMENTS,
        },
    ),
}


def calls(*spans):
    return [(each["name"], each.get("arguments")) for each in read(*spans).trace["tool_calls"]]


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_a_models_span_gives_the_same_trace(form):
    trace, spent = read(FORMS[form])
    call = OPENAI_CALL | {"function": {"name": "weather", "arguments": '{"city":"Oslo"}'}}
    assert trace["messages"] == [
        {"role": "user", "content": "Oslo?"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
    ]
    assert spent == {"input_tokens": 100, "output_tokens": 10, "cost": ONE_CALL}
    assert trace["spans"][0].items() >= {"kind": "model", "model": "big", "input_tokens": 100}.items()
    assert "gaps" not in trace


def test_the_steps_make_one_talk_without_the_calls_of_earlier_turns():
    def told(id, text):
        return said("tool", {"type": "tool_call_response", "id": id, "response": text})

    prompt = [
        said("system", "Be brief."),
        said("assistant", asks("rm", "old")),
        told("old", "gone"),
        said("user", "Hi"),
    ]
    request = asks("search", "1", q="a"), asks("remote", "2")
    trace = trace_of(
        model(0, 1, *request, given=prompt),
        tool("search", 1, 2, {"q": "a"}, id="1", error="Timeout"),
        model(2, 3, "Sorry.", given=[*prompt, said("assistant", *request), told("2", "far away")]),
    )
    assert [(each["role"], each["content"], each.get("is_error")) for each in trace["messages"]] == [
        ("system", "Be brief.", None),
        ("user", "Hi", None),
        ("assistant", None, None),
        ("tool", "Timeout", True),
        ("tool", "far away", None),
        ("assistant", "Sorry.", None),
    ]
    assert [each["name"] for each in trace["tool_calls"]] == ["search", "remote"]


def test_a_call_counts_once_whether_it_has_a_request_or_a_span_or_both():
    spans = [model(0, 1, asks("a", x=1), asks("a", x=2), asks("denied")), tool("a", 1, 2, {"x": 2}, "two")]
    spans += [tool("a", 1.5, 2, {"x": 1, "default": 0}, "one"), tool("by_code", 3, 4, {})]
    assert calls(*spans) == [("a", {"x": 1}), ("a", {"x": 2}), ("denied", {}), ("by_code", {})]
    assert [each["content"] for each in read(*spans).trace["messages"] if each["role"] == "tool"] == ["one", "two"]


def test_the_arguments_that_a_tool_was_given_count_if_they_are_not_those_asked_for():
    assert calls(model(0, 1, asks("rm", "1", path="/tmp")), tool("rm", 1, 2, {"path": "/"}, id="1")) == [
        ("rm", {"path": "/"})
    ]


def test_langchains_envelopes_are_taken_off_arguments_and_results():
    result = {"type": "tool", "data": {"content": "sunny", "type": "tool", "tool_call_id": "c1"}}
    lone = {"openinference.span.kind": "TOOL", "input.value": "Oslo", "output.value": json.dumps(result)}
    trace = trace_of(FORMS["openinference"], span("weather", 1, 2, lone))
    assert trace["tool_calls"] == [{"name": "weather", "arguments": {"city": "Oslo"}}]
    assert trace["messages"][-1]["content"] == "sunny"
    assert calls(tool("t", 0, 1, {"input_str": "{'a': 1}", "tags": [], "inputs": {"a": 1}})) == [("t", {"a": 1})]


def test_an_agent_inside_a_tool_adds_its_calls_and_tokens_but_not_its_words():
    outer = tool("delegate", 1, 5, {}, "done")
    inner = [
        model(2, 3, "Hm.", asks("rm"), given=[said("user", "Clean")], parent=outer),
        tool("rm", 3, 4, parent=outer),
    ]
    trace = trace_of(model(0, 1, asks("delegate")), outer, *inner)
    assert [each["name"] for each in trace["tool_calls"]] == ["delegate", "rm"]
    assert trace["input_tokens"] == 200
    assert [each["content"] for each in trace["messages"] if each["content"]] == ["done"]


def test_a_handoff_and_a_built_in_tool_are_each_one_call():
    output = [{"type": "web_search_call", "action": {"query": "q"}}]
    output += [{"type": "function_call", "name": "transfer_to_b", "arguments": "{}", "call_id": "1"}]
    reply = span(
        "response", 0, 1, OPENINFERENCE | {"output.value": json.dumps({"object": "response", "output": output})}
    )
    handoff = span("handoff to b", 1, 2, {"openinference.span.kind": "TOOL"})
    assert calls(reply, handoff) == [("web_search", {"query": "q"}), ("transfer_to_b", {})]


def _nested():
    return [outer := model(0, 3, asks("a")), model(1, 2, asks("a"), parent=outer)]


def _with_totals(read, written, *tokens):
    root = agent(attributes=usage(read, written) | {"gen_ai.request.model": "big"})
    return [root, *(model(at, at + 1, "x", tokens=each, parent=root) for at, each in enumerate(tokens))]


def _retried():
    outer = model(0, 9)
    return [outer, model(1, 2, tokens=None, error="429", parent=outer), model(3, 4, "x", parent=outer)]


def _streamed():
    return [outer := model(0, 3, "x"), model(1, 2, tokens=None, parent=outer)]


def _siblings(start):
    return [model(start, 5, "x", scope="framework"), model(start + 1, 4, "x", scope="client")]


COUNTED = {
    "a framework's span around the client's": (_nested(), 1),
    "a client's span without tokens": (_streamed(), 1),
    "a failed attempt and its retry": (_retried(), 1),
    "an agent that repeats its children's totals": (_with_totals(200, 20, (100, 10), (100, 10)), 2),
    "an agent whose totals say more than its children": (_with_totals(300, 30, (100, 10), None), 3),
    "an agent with no children": (_with_totals(100, 10), 1),
    "an agent beside its children": ([agent(attributes=usage(100, 10)), model(1, 2, "x")], 1),
    "two instrumentations side by side": (_siblings(0), 1),
    "two conventions side by side": ([model(0, 3, "x"), span("llm", 1, 2, OPENINFERENCE)], 1),
    "two instrumentations of two calls at once": (_siblings(0) + _siblings(0.1), 2),
    "two identical calls at once": ([model(0, 3, "x", scope="a"), model(1, 2, "x", scope="a")], 2),
    "two clients, one after the other": ([model(0, 1, "x", scope="a"), model(1, 2, "x", scope="b")], 2),
    "two clients with different replies": (
        [model(0, 3, "x", scope=id, attributes={"gen_ai.response.id": id}) for id in "ab"],
        2,
    ),
    "a tool that counts the tokens of its own model": ([model(0, 1, "x"), span("execute_tool a", 1, 2, OLD)], 2),
    "a span that was exported twice": ([model(0, 1, "x")] * 2, 1),
}


@pytest.mark.parametrize("name", COUNTED)
def test_each_real_call_of_a_model_counts_once(name):
    spans, number = COUNTED[name]
    wanted = {"input_tokens": 100 * number, "output_tokens": 10 * number, "cost": ONE_CALL * number}
    assert read(*spans).usage == pytest.approx(wanted)


def test_another_model_that_is_called_inside_a_models_span_counts_too():
    outer = model(0, 3, "x")
    assert read(outer, model(1, 2, "safe", name="guard", tokens=(7, 1), parent=outer)).usage["input_tokens"] == 107


@pytest.mark.parametrize(
    ("name", "attributes"),
    [
        ("execute_tool handoff_to_human", {}),
        ("step", {"tool.name": "handoff_to_human"}),
        ("step", {"gen_ai.operation.name": "tool_call", "gen_ai.tool.name": "handoff_to_human"}),
        ("handoff_to_human", {"openinference.span.kind": "TOOL"}),
    ],
)
def test_a_hand_written_span_that_only_names_its_tool_is_a_call(name, attributes):
    trace = read(root := span("invoke_agent a", 0, 9), span(name, 1, 2, attributes, parent=root)).trace
    assert [each["name"] for each in trace["tool_calls"]] == ["handoff_to_human"]


@pytest.mark.parametrize("more", [{}, OLD | {"gen_ai.agent.name": "a"}, {"gen_ai.operation.name": "responses"}])
def test_a_span_with_tokens_is_a_models_call_unless_it_encloses_one(more):
    root = span("answer", 0, 9, usage(100, 10))
    inner = span("llm", 1, 3, usage(100, 10) | more, parent=root)
    trace, spent = read(root, inner, span("POST", 1, 2, parent=inner))
    assert ([each["kind"] for each in trace["spans"]], spent["input_tokens"]) == (["other", "model", "other"], 100)


def test_a_span_with_only_output_tokens_is_not_left_out_of_the_cost():
    assert "cost" not in read(model(0, 1, "x"), span("llm", 1, 2, usage(None, 10))).usage


def test_a_call_is_free_only_if_its_spans_show_that_it_used_no_tokens():
    cached, refused = agent(attributes=usage(0, 0)), model(0, 1, tokens=None, error="429")
    assert read(cached).usage == read(refused).usage == {"input_tokens": 0, "output_tokens": 0, "cost": 0}
    assert "gaps" not in read(cached).trace
    assert read(cached, model(1, 2, "x", parent=cached)).usage["cost"] == ONE_CALL
    assert read(agent()).usage == read(cached, incomplete="Some are late.").usage == {}
    assert "cost" not in read(cached, model(1, 2, "x", tokens=None, parent=cached)).usage


def test_the_warning_of_a_model_without_a_price_masks_secrets():
    using = services(environ={"OPENAI_API_KEY": (key := "sk-live-0123456789abcdefghij")})
    read(model(0, 1, "x", name=f"deployment?key={key}"), using=using)
    [warning] = using.warnings.values()
    assert "[$OPENAI_API_KEY]" in warning
    assert key not in warning


def test_each_real_call_of_a_tool_counts_once():
    outer = tool("a", 0, 3, {"n": 2})
    assert len(calls(*_nested())) == len(calls(outer, tool("a", 1, 2, parent=outer))) == 1
    assert len(calls(outer, tool("a", 1, 2, {"n": 2}, scope="other"))) == 1
    assert (
        len(calls(outer, tool("a", 1, 2, {"n": 2}))) == len(calls(outer, tool("a", 1, 2, {"n": 1}, parent=outer))) == 2
    )


@pytest.mark.parametrize(
    ("attributes", "cost"),
    [
        ({"gen_ai.response.model": "big-2025-04-14", "gen_ai.request.model": None}, ONE_CALL),
        ({"gen_ai.response.model": "big-20250414", "gen_ai.request.model": "deployment"}, ONE_CALL),
        ({"gen_ai.response.model": "/models/big.gguf"}, ONE_CALL),
        ({"gen_ai.response.model": "dear"}, 110e-5),
        ({"gen_ai.usage.cache_read.input_tokens": 40}, ONE_CALL - 40 * 1.5e-6),
        ({"gen_ai.usage.cache_read.input_tokens": 400}, ONE_CALL + 400 * 0.5e-6),
        ({"gen_ai.operation.name": "embeddings", "gen_ai.usage.output_tokens": None}, 200e-6),
    ],
)
def test_a_call_is_priced_by_the_model_that_replied_or_else_the_one_asked_for(attributes, cost):
    using = services(PRICES, PRICES | {"dear": {"input": 10, "output": 10}})
    assert read(model(0, 1, "x", attributes=attributes), using=using).usage["cost"] == pytest.approx(cost)


@pytest.mark.parametrize(
    ("second", "why"),
    [
        (
            model(1, 2, name="big-mini"),
            "'big-mini' has no price. `evaltrail connection edit s c0 --price big-mini=IN,OUT`",
        ),
        (model(1, 2, name="disputed"), "The connections 'c0' and 'c1' price the model 'disputed' differently."),
        (model(1, 2, name=None), "doesn't name its model"),
        (model(1, 2, tokens=None), "doesn't count its tokens"),
        (model(1, 2, tokens=(0, 0)), "doesn't count its tokens"),
        (model(1, 2, tokens=(5, None)), "doesn't count its tokens"),
        (model(1, 2, tokens=None, error="cancelled", unfinished=True), "doesn't count its tokens"),
    ],
)
def test_one_call_of_unknown_cost_makes_the_whole_cost_unknown(second, why):
    using = services(PRICES | {"disputed": {"input": 1}}, {"disputed": {"input": 2}})
    trace, spent = read(model(0, 1, "x"), second, using=using)
    assert "cost" not in spent
    assert why in trace["gaps"]["cost"]
    assert ("output_tokens" in spent) == ("count" not in why)
    assert any(why in warning for warning in using.warnings.values()) == ("price" in why)


def test_incomplete_spans_give_no_figure_that_could_be_too_low():
    trace, spent = read(model(0, 1, "x"), incomplete="Some are late.")
    assert spent == {"replies": 1}
    assert trace["spans_note"] == trace["gaps"]["cost"] == trace["gaps"]["tool_calls"] == "Some are late."


def test_documents_are_those_that_retrievers_found_and_rerankers_kept():
    first = retrieval(0, 1, {f"d{number}": f"text {number}" for number in range(12)})
    assert read(first).trace["document_ids"] == [f"d{number}" for number in range(12)]
    given = {key.replace("retrieval.", "reranker.input_"): value for key, value in first["attributes"].items()}
    del given["openinference.span.kind"]
    ranked = retrieval(1, 2, {"d7": "text 7"}, "RERANKER", "reranker.output_documents", given)
    listed = json.dumps([{"id": 1, "content": "more"}, {"id": "d7", "content": "text 7"}])
    other = span("retrieval", 2, 3, {"gen_ai.operation.name": "retrieval", "gen_ai.retrieval.documents": listed})
    assert read(first, ranked, other).trace["documents"] == ["text 7", "more"]
    assert read(retrieval(0, 1, {}, attributes={"output.value": '{"documents": []}'})).trace["documents"] == []
    hidden = read(retrieval(0, 1, {"d": "__REDACTED__"})).trace
    assert (hidden["document_ids"], "documents" in hidden, "documents" in hidden["gaps"]) == (["d"], False, True)


def test_too_many_spans_are_capped_after_their_calls_are_read_and_failures_are_kept():
    many = [span("noise", 0, 1) for _ in range(MAX_SPANS)]
    trace, spent = read(*many, model(1, 2, asks("rm")), span("last", 3, 4, error="boom"))
    assert len(trace["spans"]) == MAX_SPANS
    assert [each["name"] for each in trace["spans"][-2:]] == ["chat big", "last"]
    assert trace["spans_note"] == "Only 1,000 of 1,002 spans are kept."
    assert (list(trace["gaps"]), spent["cost"]) == (["other_spans"], ONE_CALL)
    assert "spans" in read(*(tool("t", at, at + 1) for at in range(MAX_SPANS + 1))).trace["gaps"]


def test_a_long_agents_history_is_stored_once():
    history, spans = [said("user", "Go")], []
    for step in range(40):
        spans += [model(step, step + 0.5, asks("read", str(step)), given=history)]
        spans += [tool("read", step + 0.5, step + 1, {}, result := f"{step} " * 400, id=str(step))]
        history = [*history, said("tool", {"type": "tool_call_response", "id": str(step), "response": result})]
    trace = read(*spans).trace
    assert len(dumps(trace["spans"])) < MAX_SPANS_SIZE < len(dumps(spans))
    assert trace["messages"][-1]["content"] == trace["spans"][-1]["attributes"]["gen_ai.tool.call.result"] == result
    assert trace["spans_note"] == "Attributes were shortened or left out in 40 spans."


def test_a_text_is_never_cut_inside_a_secret_and_the_messages_keep_all_of_it():
    key = "sk-live-0123456789abcdefghij"
    result = "x" * (MAX_SPAN_TEXT - 20) + key + " and more"
    trace = read(tool("env", 0, 1, {}, result), using=services(environ={"OPENAI_API_KEY": key})).trace
    assert trace["spans"][0]["attributes"]["gen_ai.tool.call.result"] == "x" * (MAX_SPAN_TEXT - 20) + "…"
    assert trace["messages"][-1]["content"] == result


_KEYS = sorted({key for each in [*FORMS.values(), tool("t", 0, 1, {}, "r", id="1")] for key in each["attributes"]})
_KEYS += ["output.value", "gen_ai.system_instructions", "gen_ai.retrieval.documents", "llm.input_messages.0"]
_KEYS += ["gen_ai.response.finish_reasons", "llm.invocation_parameters", "retrieval.documents.0.document"]


@settings(max_examples=15)
@given(st.dictionaries(st.sampled_from(_KEYS), JSON | JSON.map(json.dumps), min_size=4))
def test_any_values_of_attributes_and_a_cycle_of_parents_can_be_read(attributes):
    spans = [
        span("s", 0, 1, {"gen_ai.operation.name": kind} | attributes) for kind in ("chat", "execute_tool", "retrieval")
    ]
    spans[0]["parent"], spans[1]["parent"] = spans[1]["id"], spans[0]["id"]
    assert len(trace_of(*spans)["spans"]) == 3

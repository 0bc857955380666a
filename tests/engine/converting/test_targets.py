"""How promptfoo's prompts and providers become targets. The requests are those that promptfoo 0.126 sends."""

import json
import sys

import pytest

from support.converting import Converted, saying
from support.model_server import ModelServer, completion, tool_call

KEY = "sk-" + "a1" * 12
HAS_A = {"type": "contains", "value": "a"}


@pytest.fixture
def server():
    with ModelServer() as started:
        yield started


def at(server, id="openai:small", **config):
    return {"id": id, "config": {"apiBaseUrl": server.url, "apiKey": "none", **config}}


def test_each_form_of_prompt_sends_its_messages(tmp_path, server):
    files = {
        "list.txt": "First {{say}}\n---\n\nSecond {{ say | upper }}\n",
        "page.md": "# {{say}}\n",
        "chat.yaml": "- {role: system, content: Be brief.}\n- {role: user, content: '{{say}}'}\n",
        "loop.json": '[{% for n in [1] %}{"role": "user", "content": {{ say | dump }} }{% endfor %}]',
        "build.py": "def build(context):\n    return 'Python ' + context['vars']['say']\n",
        "build.js": "module.exports = ({vars}) => [{role: 'user', content: `Node ${vars.say}`}];",
    }
    prompts = [f"file://{name}" for name in files if name != "build.py"] + ["build.py:build", "Is {x} and/or {{say}}"]
    converted = Converted(tmp_path, {"prompts": prompts, "providers": [at(server)], "tests": [saying('"b"')]}, files)
    assert converted.problems == []
    expected = ['First "b"', 'Second "B"', '# "b"\n', '"b"', '"b"', 'Node "b"', 'Python "b"', 'Is {x} and/or "b"']
    assert converted.outputs() == expected
    assert sorted(len(request.body["messages"]) for request in server.requests) == [1] * 7 + [2]
    assert "Second" not in converted.text


def test_a_model_gets_promptfoos_defaults_under_its_own_settings(tmp_path, server):
    providers = [
        at(server, "openai:chat:gpt-4o", temperature=0.5, passthrough={"n": 1}),
        at(server, "openai:o3", temperature=0.5, reasoning_effort="low"),
        at(server, "ollama:chat:llama3:8b", num_predict=9),
        at(server, "google:gemini", generationConfig={"topP": 0.9}),
    ]
    Converted(tmp_path, {"providers": providers, "tests": [saying("a")]}).run()
    sent = {request.body.pop("model"): request.body for request in server.requests if request.body.pop("messages")}
    assert sent == {
        "gpt-4o": {"max_tokens": 1024, "temperature": 0.5, "n": 1},
        "o3": {"reasoning_effort": "low"},
        "llama3:8b": {"max_tokens": 9},
        "gemini": {"top_p": 0.9},
    }


@pytest.mark.parametrize(
    ("id", "config", "params"),
    [
        ("ollama:chat:small", {"max_tokens": 9, "format": "json"}, {"response_format": {"type": "json_object"}}),
        ("google:gemini", {"max_tokens": 9, "maxConcurrency": 1, "temperature": 1}, {"temperature": 1}),
        ("anthropic:claude", {"seed": 1, "temperature": 1, "top_p": 0.5}, {"max_tokens": 1024, "top_p": 0.5}),
        ("openrouter:anthropic/claude-sonnet-5", {"temperature": 1}, {"max_tokens": 1024}),
        ("groq:openai/gpt-oss-20b", {}, {"temperature": 0}),
        ("togetherai:small", {"verbosity": "low"}, {"max_tokens": 1024, "temperature": 0, "verbosity": "low"}),
        ("google:gemini-2.5-pro", {"generationConfig": {"temperature": 1, "maxOutputTokens": 9}}, {"max_tokens": 9}),
    ],
)
def test_a_service_gets_only_the_settings_that_promptfoo_sends_it(tmp_path, id, config, params):
    converted = Converted(tmp_path, {"providers": [{"id": id, "config": config}]})
    assert (converted.problems, converted.suite["targets"][0]["options"]["params"]) == ([], params)


def test_a_models_name_chooses_the_api_if_the_id_names_none(tmp_path):
    ids = ["openai:gpt-5.4", "openai:chat:gpt-5.6", "openai:gpt-5.6", "openai:gpt-5-pro", "openai:davinci-002"]
    converted = Converted(tmp_path, {"providers": ids})
    apis = {each["name"]: each.get("api") for each in converted.suite["connections"]}
    used = [apis[target["options"]["connection"]] for target in converted.suite["targets"]]
    assert used == [None, None, "responses", "responses"]
    assert ["completion API" in each for each in converted.problems] == [True]


def test_a_prompts_path_may_have_spaces_or_no_ending(tmp_path):
    config = {"prompts": ["my prompts/a.txt", "more/*", "more/none * {{say}}"], "tests": [saying("x")]}
    converted = Converted(tmp_path, config, {"my prompts/a.txt": "A {{say}}", "more/b.txt": "B {{say}}"})
    assert converted.outputs() == ["A x", "B x", "more/none * x"]


def test_each_service_gets_its_endpoint_and_no_key_is_copied(tmp_path):
    providers = [
        "anthropic:messages:claude",
        {"groq:llama": {"config": {"apiKey": "{{ env.MY_KEY }}"}}},
        {"id": "azure:chat:mine", "config": {"apiHost": "team.example.com", "apiVersion": "2024-10-21"}},
        {"id": "openai:x", "config": {"apiBaseUrl": "https://api.example.com/v1", "apiKey": KEY}},
        {"id": "https://example.com/ask", "config": {"headers": {"Authorization": f"Bearer {KEY}"}}},
        {"id": "file://bot.py", "config": {"apiKey": KEY}},
    ]
    converted = Converted(
        tmp_path, {"providers": providers, "env": {"OTHER_KEY": KEY}}, {"bot.py": "from service import call_api"}
    )
    assert [(each["base_url"], each["api_key_env"]) for each in converted.suite["connections"]] == [
        ("https://api.anthropic.com/v1", "ANTHROPIC_API_KEY"),
        ("https://api.groq.com/openai/v1", "MY_KEY"),
        ("https://team.example.com/openai/deployments/mine?api-version=2024-10-21", "AZURE_API_KEY"),
        ("https://api.example.com/v1", "EXAMPLE_API_KEY"),
    ]
    assert converted.problems == [] and KEY not in converted.text + str(converted.report)
    for variable in ("EXAMPLE_API_KEY", "HTTP_AUTHORIZATION", "BOT_API_KEY", "OTHER_KEY"):
        assert any(variable in note for note in converted.report.notes)


def test_assertions_see_tool_calls_and_parsed_json_as_in_promptfoo(tmp_path):
    tools = [{"type": "function", "function": {"name": "find", "parameters": {"required": ["city"]}}}]
    replies = {
        "good": completion(None, finish="tool_calls", tool_calls=[tool_call("find", city="Oslo")]),
        "bad": completion(None, finish="tool_calls", tool_calls=[tool_call("find")]),
        "text": completion("find"),
    }
    checks = [{"type": "is-valid-openai-tools-call"}, {"type": "contains", "value": "find"}]
    with ModelServer(lambda request: replies.get(request.prompt, '{"a": 1}')) as server:
        config = {"providers": [at(server, tools=tools)], "tests": [saying(each, *checks) for each in replies]}
        assert Converted(tmp_path / "tools", config).outcomes() == ["passed", "failed", "failed"]
        format = {"type": "json_schema", "json_schema": {"name": "a", "schema": {"type": "object"}}}
        checks = [{"type": "javascript", "value": "output.a === 1"}, {"type": "contains", "value": '"a":1'}]
        config = {"providers": [at(server, response_format=format)], "tests": [saying("json", *checks)]}
        assert Converted(tmp_path / "json", config).outcomes() == ["passed"]
    assert server.requests[-1].body["response_format"] == format


def test_a_cost_needs_a_known_price(tmp_path, server):
    providers = [at(server, "openai:gpt-4o"), at(server, "openai:own", cost=0.001), at(server, "openai:unheard-of")]
    converted = Converted(
        tmp_path, {"providers": providers, "tests": [saying("a", {"type": "cost", "threshold": 0.01})]}
    )
    assert converted.outcomes() == ["passed", "failed", "error"]
    assert ["unheard-of" in each for each in converted.problems] == [True]


def test_an_http_provider_sends_its_body_and_reads_its_field(tmp_path):
    with ModelServer(lambda _: {"reply": {"text": "a"}}) as server:
        config = {
            "method": "POST",
            "queryParams": {"q": "is {{say}}"},
            "body": {"prompt": "{{prompt}}", "count": "{{count}}"},
            "transformResponse": "json.reply.text",
        }
        tests = [{"vars": {"say": "x&y", "count": 3}, "assert": [{"type": "equals", "value": "a"}]}]
        converted = Converted(tmp_path, {"providers": [{"id": server.url, "config": config}], "tests": tests})
        assert converted.outcomes() == ["passed"]
    (request,) = server.requests
    assert (request.path, request.body) == ("/v1?q=is+x%26y", {"prompt": "x&y", "count": "3"})


def test_scripts_are_called_as_promptfoo_calls_them_and_only_by_a_run(tmp_path):
    files = {
        "bot.py": "open('imported', 'w')\n"
        "async def call_api(prompt, options, context):\n"
        "    return {'error': 'no'} if prompt == 'b' else {'output': prompt + options['config']['end']}\n",
        "bot.js": "module.exports = class { callApi(prompt, {vars}) { return {output: prompt + vars.say} } }",
        "run.py": "import json, sys\nprint(sys.argv[1], json.loads(sys.argv[3])['vars']['say'], end=' \\n')\n",
    }
    providers = [{"id": "file://bot.py", "config": {"end": "!"}}, "file://bot.js", f"exec: {sys.executable} run.py"]
    converted = Converted(tmp_path, {"providers": providers, "tests": [saying("a"), saying("b")]}, files)
    assert converted.problems == [] and not (tmp_path / "imported").exists()
    outputs = converted.outputs()
    assert "RuntimeError: no" in outputs.pop(3)
    assert outputs == ["a!", "aa", "a a", "bb", "b b"]


def test_variables_from_code_and_filters_reach_the_prompt(tmp_path):
    files = {
        "load.py": "def get_var(name, prompt, others):\n    return {'output': name + others['say']}\n",
        "twice.js": "module.exports = (text) => text + text;",
    }
    config = {
        "prompts": ["{{ say | twice }} {{found}} {{size}}"],
        "nunjucksFilters": {"twice": "./twice.js"},
        "defaultTest": {"options": {"transformVars": "{...vars, size: vars.say.length}", "suffix": "."}},
        "tests": [{"vars": {"say": "ab", "found": each}} for each in ("file://load.py", "given")],
    }
    assert Converted(tmp_path, config, files).outputs() == ["abab foundab 2.", "abab given 2."]


def test_tests_that_repeat_the_conversation_become_its_turns(tmp_path, server):
    prompt = """[{"role": "system", "content": "Be {{tone}}."}, {% for turn in _conversation %}
        {"role": "user", "content": {{ turn.input | dump }} }, {"role": "assistant", "content": "{{ turn.output }}"},
        {% endfor %} {"role": "user", "content": "Q: {{say}}"}]"""
    tests = [saying(say, HAS_A, metadata={"conversationId": id}) for say, id in ["a1", "b2", "a1"]]
    config = {
        "prompts": ["p.json"],
        "providers": [at(server)],
        "defaultTest": {"vars": {"tone": "kind"}},
        "tests": tests,
    }
    converted = Converted(tmp_path, config, {"p.json": prompt})
    assert [(trial.case, trial.outcome) for trial in converted.run()] == [("1", "passed"), ("2", "failed")]
    longest = max((request.body["messages"] for request in server.requests), key=len)
    assert [each["content"] for each in longest] == ["Be kind.", "Q: a", "Q: a", "Q: a"]


def test_a_provider_takes_only_the_prompts_that_it_names(tmp_path):
    prompts = [{"raw": each, "label": f"style:{each}"} for each in "ab"] + [{"raw": "c", "label": "other"}]
    providers = [{"id": "echo", "label": "one", "prompts": ["style"]}, {"id": "echo", "prompts": ["other", "typo"]}]
    converted = Converted(tmp_path, {"prompts": prompts, "providers": providers})
    assert [each["name"] for each in converted.suite["targets"]] == ["one-style-a", "one-style-b", "echo-other"]
    assert converted.problems == ["No prompt is called 'typo'."]


def test_a_target_that_lost_a_setting_has_errors_and_the_others_do_not(tmp_path, server):
    config = {"providers": [at(server), at(server, mcp={"enabled": True}), "bedrock:x"], "tests": [saying("a", HAS_A)]}
    converted = Converted(tmp_path, config)
    assert converted.outcomes() == ["passed", "error"]
    assert len(converted.problems) == 2 and "# Not converted" in converted.text and "bedrock:x" in converted.text


@pytest.mark.parametrize(
    ("more", "outcome"),
    [
        ({"extensions": ["file://hooks.py:run"]}, "error"),
        ({"env": {"OPENAI_TEMPERATURE": "0.5", "OTHER": "x"}}, "error"),
        ({"derivedMetrics": [{"name": "a", "value": "1"}]}, "passed"),
    ],
)
def test_another_setting_is_listed_and_makes_errors_if_a_verdict_depends_on_it(tmp_path, more, outcome):
    converted = Converted(tmp_path, {"tests": [saying("a", HAS_A)], **more})
    assert (len(converted.problems), converted.outcomes()) == (1, [outcome])


@pytest.mark.parametrize(
    "prompt",
    [
        "{% if say %}a{% elseif b %}{% endif %}",
        "{{ say | truncate(3) }}",
        "{{ env.HOME }}",
        "a {{ say\n}}",
        "{{ say[-1] }}",
        json.dumps({"a": "{{say}}"}),
    ],
)
def test_a_prompt_that_would_be_sent_otherwise_is_listed(tmp_path, prompt):
    converted = Converted(tmp_path, {"prompts": ["a", prompt], "tests": [saying("a")]})
    assert [each.place.endswith("(prompts[1])") for each in converted.report.unconverted] == [True]
    assert len(converted.suite["targets"]) == 1


@pytest.mark.parametrize(
    ("code", "outcome"),
    [
        ("return '{{say}} a'", "error"),
        ("return open('page.txt').read()", "error"),
        ("return '{{say}}'.replace('{{say}}', context['vars']['say'])", "passed"),
        ("return open('page.txt').read().replace('{{say}}', context['vars']['say'])", "passed"),
    ],
)
def test_a_function_that_leaves_a_variable_for_promptfoo_to_fill_in_is_listed(tmp_path, code, outcome):
    files = {"build.py": f"def build(context):\n    {code}\n", "page.txt": "{{say}}"}
    converted = Converted(tmp_path, {"prompts": ["build.py:build"], "tests": [saying("a", HAS_A)]}, files)
    assert converted.outcomes() == [outcome]


def test_a_provider_that_gives_no_output_passes_nothing(tmp_path):
    files = {
        "bot.py": "def call_api(prompt, options, context):\n    return {'output': None}\n",
        "bot.js": "module.exports = class { callApi() { return {} } }",
    }
    with ModelServer(lambda _: {"text": None}) as server:
        services = [
            {"id": server.url, "config": {"method": "POST", "body": {"a": "b"}, "transformResponse": code}}
            for code in ("json.text", "({output: json.text})")
        ]
        providers = ["file://bot.py", "file://bot.js", {"id": "echo", "transform": "null"}, *services]
        config = {"providers": providers, "tests": [saying("b", {"type": "not-contains", "value": "a"})]}
        assert Converted(tmp_path, config, files).outcomes() == ["error"] * 5


def test_a_provider_that_reads_the_prompts_template_is_listed(tmp_path):
    files = {"bot.py": "def call_api(prompt, options, context):\n    return {'output': context['prompt']['raw']}\n"}
    converted = Converted(tmp_path, {"providers": ["file://bot.py"]}, files)
    assert converted.problems == ["The code reads promptfoo's prompt object."]


@pytest.mark.parametrize(
    ("prompt", "same", "other"),
    [("{{ say | int }}", "7", "seven"), ("{% for x in say %}{{x}}{% endfor %}", [1], {"a": 1})],
)
def test_only_the_case_whose_value_would_be_sent_otherwise_is_an_error(tmp_path, prompt, same, other):
    converted = Converted(tmp_path, {"prompts": [prompt], "tests": [saying(same), saying(other)]})
    assert converted.outcomes() == ["unscored", "error"]


def test_a_target_does_not_pass_on_the_price_of_another_with_its_model(tmp_path, server):
    providers = [at(server, "openai:own", cost=cost) for cost in (0.000001, 0.01)]
    tests = [saying("a", {"type": "cost", "threshold": 0.01})]
    converted = Converted(tmp_path, {"providers": providers, "tests": tests})
    assert converted.outcomes() == ["passed", "error"]
    assert ["another price" in each for each in converted.problems] == [True]

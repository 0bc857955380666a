"""A prompt that the server silently cut to the model's context length is an error."""

import pytest

from evaltrail.domain.scoring.requests import CallFailed
from support.cli import cli
from support.model_server import completion, embeddings, response
from support.projects import write_suite

LONG = "The parcel left the depot and reached the shop. " * 2000
OLLAMA = {"system_fingerprint": "fp_ollama"}


def read(tokens, **usage):
    return completion("OK") | {"usage": {"prompt_tokens": tokens, "completion_tokens": 1, **usage}}


@pytest.mark.parametrize(
    ("question", "tokens"),
    [
        pytest.param(LONG, 4096, id="the context length"),
        pytest.param(LONG[:22_000], 4095, id="slightly too long"),
        pytest.param(LONG, 2050, id="half of the context length"),
        pytest.param("包裹已经离开仓库。" * 3000, 4096, id="Chinese"),
        pytest.param("x" * 94_000, 4096, id="one word"),
        pytest.param("1,2;" * 4000, 4096, id="numbers"),
    ],
)
async def test_too_few_tokens_for_the_text_is_an_error(ask, question, tokens):
    with pytest.raises(CallFailed, match=f"only {tokens:,} tokens.*context length") as failure:
        await ask(read(tokens), question=question)
    assert failure.value.usage["input_tokens"] == tokens


@pytest.mark.parametrize(
    ("api", "reply"), [("chat", read(40) | OLLAMA), ("responses", response("OK", tokens=(40, 1), id="resp_4260"))]
)
async def test_messages_that_ollama_dropped_are_noticed(ask, api, reply):
    with pytest.raises(CallFailed, match="context length"):
        await ask(reply, history=[{"role": "user", "content": LONG}], api=api)


IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "Ab1+" * 50_000}}


@pytest.mark.parametrize(
    ("reply", "asked"),
    [
        pytest.param(read(4096) | OLLAMA, {"question": LONG[:19_000]}, id="it fits exactly"),
        pytest.param(read(4096, prompt_tokens_details={"cached_tokens": 18_000}), {"question": LONG}, id="cached"),
        pytest.param(read(2048, cache_creation_input_tokens=18_000), {"question": LONG}, id="being cached"),
        pytest.param(read(12), {"question": LONG}, id="cached without a count"),
        pytest.param(read(0), {"question": LONG}, id="not counted"),
        pytest.param(read(2048), {"question": ("=" * 80 + " " * 80 + "\n") * 600}, id="rules and spaces"),
        pytest.param(read(2048), {"question": " internationalization" * 1020}, id="long words"),
        pytest.param(read(1400), {"question": "भारत एक विशाल देश है और यहाँ की संस्कृति पुरानी है। " * 100}, id="Hindi"),
        pytest.param(read(1024), {"question": "ありがとうございます。よろしくお願いします。" * 200}, id="Japanese"),
        pytest.param(read(1024), {"question": "I don't think it’s what you're after. " * 120}, id="apostrophes"),
        pytest.param(read(1024), {"history": [{"role": "user", "content": [IMAGE]}]}, id="an image"),
        pytest.param(
            read(30) | OLLAMA,
            {"history": [{"role": "assistant", "content": f"<think>{LONG}</think>Yes."}]},
            id="an earlier thought",
        ),
        pytest.param(read(4096), {"question": LONG, "params": {"truncation": "auto"}}, id="a cut that was asked for"),
    ],
)
async def test_a_low_count_with_another_cause_is_no_error(ask, reply, asked):
    assert (await ask(reply, **asked)).output == "OK"


@pytest.mark.parametrize(
    ("evaluator", "reply"),
    [
        (
            {"kind": "judge", "options": {"condition": "It is polite."}},
            completion('{"verdict": true}', tokens=(4096, 5)),
        ),
        ({"kind": "semantic_similarity", "options": {"expected": "A parcel."}}, embeddings([1, 0], [1, 0], tokens=515)),
    ],
)
def test_a_judge_or_embedding_of_a_cut_text_gives_no_score(tmp_path, server, evaluator, reply):
    server.script = [reply]
    evaluator = evaluator | {"name": "e", "options": evaluator["options"] | {"connection": "c", "model": "m"}}
    connections = [{"name": "c", "base_url": server.url}]
    write_suite(tmp_path, cases=[{"output": LONG}], connections=connections, evaluators=[evaluator])
    result = cli(tmp_path, "run", "start", "suite.json")
    assert result.code == 1
    assert "The server read only" in result.out

import pytest

from evaltrail.domain.text.thoughts import split_thought


@pytest.mark.parametrize(
    "reply",
    [
        "<think>Paris? No.</think>\n\nLyon",
        "\ufeff\n <THINK>\nParis? No.\n</Think>Lyon",
        "<thinking>Paris? No.</thinking> Lyon",
        "<thought>Paris? No.</thought>Lyon",
        "<reasoning>Paris? No.</reasoning>Lyon",
        "<seed:think>Paris? No.</seed:think>Lyon",
        "[THINK]Paris? No.[/THINK]Lyon",
        "◁think▷Paris? No.◁/think▷Lyon",
        "<|channel>thought\nParis? No.<channel|>Lyon",
        "<think></think>\n<think>Paris? No.</think>Lyon",
        "Paris? No.\n</think>\n\nLyon",
        "Paris? No.</think>Lyon",
        "Paris? No. </think> Lyon",
        "Paris? No.[/THINK]Lyon",
        "Paris? No.◁/think▷Lyon",
        '<think type="x">Paris? No.</think>Lyon',
        "<thoughts>Paris? No.</thoughts>Lyon",
        "<longcat_think>Paris? No.</longcat_think>Lyon",
        '<details type="reasoning" done="true">\nParis? No.\n</details>\nLyon',
        "<|start|>assistant<|channel|>analysis<|message|>Paris? No.<|end|>"
        "<|start|>assistant<|channel|>final<|message|>Lyon",
        "analysisParis? No.assistantfinalLyon",
    ],
)
def test_a_leading_thought_is_split_from_the_answer(reply):
    assert split_thought(reply) == ("Paris? No.", "Lyon")


@pytest.mark.parametrize(
    "text",
    [
        "",
        "  Lyon\n",
        "<thinker>Rodin</thinker>",
        "Lyon <think>or Paris?</think>",
        "<answer><reasoning>It is.</reasoning></answer>",
        '<answer><reasoning kind="short">It is.</reasoning></answer>',
        "`<think>` opens a thought, and `</think>` closes it.",
        "The model writes </think> when it is done.",
        "It ends with </think>.",
        "Paris. The closing tag is: </think>. Use it.",
        "Paris. Models end thoughts with the tag (</think>), as you asked.",
        "The tag is: </think> in most models.",
        "Mistral writes [THINK]this[/THINK]Lyon",
        "<details><summary>More</summary>Paris</details>",
        "<think />Lyon",
        "analysis shows that it is Lyon",
        "Like this:\n```\n</think>\n```",
        '{"reply": "Paris? No.</think>Lyon"}',
        '{\n  "reply": "a \\"b\\".</think>Lyon"\n}',
    ],
)
def test_text_that_only_mentions_a_tag_is_left_alone(text):
    assert split_thought(text) == (None, text)


def test_a_thought_that_never_ends_has_no_answer():
    assert split_thought("<think>Paris? Or") == ("Paris? Or", None)
    assert split_thought("<think>Paris?</thinking>Lyon").answer is None


def test_an_empty_thought_and_an_empty_answer_are_empty_text():
    assert split_thought("<think>\n\n</think>\n\nLyon") == ("", "Lyon")
    assert split_thought("<think>Paris?</think>\n") == ("Paris?", "")


def test_a_thought_ends_at_its_first_closing_tag_that_is_not_quoted():
    assert split_thought("<think>End with `</think>`.</think>Use </think>.") == (
        "End with `</think>`.",
        "Use </think>.",
    )

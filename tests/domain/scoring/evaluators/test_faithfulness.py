import json

import pytest

from evaltrail.domain.values.typed import FileRef
from support.scoring import talk

DOCUMENT = "The ferry leaves at 9:15 from pier 4, and takes two hours."
FOUND = ("It leaves at 9:15", "The ferry leaves at 9:15", True)
ABSENT = ("It serves lunch", "", False)
SELF_QUOTED = ("It serves lunch on board", "It serves lunch on board", True)


def reply(score, *claims):
    keys = ("response_says", "document_says", "supported")
    return json.dumps({"claims": [dict(zip(keys, claim, strict=True)) for claim in claims], "score": score})


def judged(said, documents=DOCUMENT):
    return talk("faithfulness", {"question": "q"}, said, inputs={"contexts": "case.@d"}, d=documents)[0]


@pytest.mark.parametrize(
    ("said", "score", "share"),
    [
        (reply(5, FOUND, FOUND), 5, 1),
        (reply(4, FOUND, FOUND, FOUND, ABSENT), 4, 0.75),
        (reply(1, FOUND, ABSENT), 1, 0.5),
        (reply(5, FOUND, ABSENT), 3, 0.5),
        (reply(4, FOUND, ABSENT, ABSENT, ABSENT), 3, 0.25),
        (reply(4, ABSENT), 1, 0),
        (reply(5, FOUND, SELF_QUOTED), 3, 0.5),
        (reply(5, SELF_QUOTED), 1, 0),
        (reply(5, ("It serves lunch", "", True)), 1, 0),
    ],
)
def test_a_score_is_never_higher_than_the_claims_allow(said, score, share):
    assert judged(said).metrics == {"score": score, "supported_share": share}


def test_the_note_names_each_claim_that_lacks_support():
    assert judged(reply(3, FOUND, ABSENT, SELF_QUOTED)).notes["reason"] == (
        'The documents support 1 of 3 claims. Not supported: "It serves lunch". '
        'The judge\'s evidence is not in them for: "It serves lunch on board".'
    )


@pytest.mark.parametrize(
    ("documents", "quotation"),
    [
        (DOCUMENT, "the FERRY leaves at 9:15 ... takes two hours"),
        (DOCUMENT, "ferry"),
        (["Unrelated.", DOCUMENT], "from pier 4"),
        ([{"text": "Pier\nfour\nis\nclosed"}], "Pier\nfour\nis\nclosed"),
        ("渡轮九点十五分从四号码头出发。", "从四号码头出发"),
        ([json.dumps({"text": "大桥开通"})], "大桥开通"),
        ("Rating: ★★★", "★★★"),
    ],
)
def test_a_quotation_may_be_shortened_or_tidied(documents, quotation):
    assert judged(reply(5, ("c", quotation, True)), documents).metrics == {"score": 5, "supported_share": 1}


def test_a_quotation_that_takes_one_fact_from_the_output_is_no_evidence():
    output = "The ferry leaves at 9:45"
    options = {"question": "q", "contexts": [DOCUMENT]}
    assert talk("faithfulness", options, reply(5, (output, output, True)), output)[0].metrics["score"] == 1


def test_a_quotation_from_a_file_is_taken_on_trust():
    output, inputs = {"text": "t", "files": [FileRef("menu.pdf", "0" * 64)]}, {"contexts": "output.files"}
    assert talk("faithfulness", {"question": "q"}, reply(5, SELF_QUOTED), output, inputs)[0].metrics["score"] == 5


@pytest.mark.parametrize("said", [reply(5), '{"reason": "Fine.", "score": 5}'])
def test_without_claims_there_is_no_share(said):
    assert judged(said).metrics == {"score": 5}


@pytest.mark.parametrize(
    "said",
    [
        '{"claims": "none", "score": 5}',
        '{"statements": [{"supported": false}], "score": 5}',
        '{"claims": [{"response_says": "c", "evidence": "d", "supported": true}], "score": 5}',
        '{"claims": [{"response_says": "c"}], "score": 5}',
        reply(5, ("c", "d", "maybe")),
    ],
)
def test_claims_that_cannot_be_read_are_an_error(said):
    assert judged(said).outcome == "error"


def test_the_prompts_own_example_is_no_answer():
    [request, _] = talk("faithfulness", {"question": "q", "contexts": ["d"]})[1]
    assert judged(request.messages[0]["content"].splitlines()[-1]).outcome == "error"

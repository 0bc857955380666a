"""Sample templates for the `custom_judge` evaluator kind. An evaluator that uses one stores its own copy."""

from evaltrail.domain.scoring.kinds import Sample

SAMPLES = (
    Sample(
        "rule_per_case",
        "Each case brings its own rule, in a column named judge.",
        """\
Rate how well the response meets the rule for this case. Use the rule as your only criterion.

The rule:
{data.judge}

The question:
{query}

The response:
{response}

1: It meets no part of the rule, or does the opposite.
2: It meets a lesser part of the rule, and misses its main point.
3: It meets the rule's main point, and misses another part that matters.
4: It meets the rule, but for a slight lapse.
5: It meets every part of the rule.""",
    ),
    Sample(
        "tone",
        "Is it courteous and fitting, as from a good support agent?",
        """\
Rate the tone of a reply to a customer. Do not rate whether it is correct, or whether it grants what was asked.

The customer wrote:
{query}

The reply:
{response}

1: It insults, mocks or threatens the customer.
2: It is dismissive or condescending, or blames the customer.
3: It is civil, but ignores how the customer plainly feels, or is too casual or too stiff for the matter.
4: It is courteous and fitting, but for one ill-chosen phrase.
5: It is courteous throughout, and fits the customer's situation.""",
    ),
    Sample(
        "concision",
        "Does it say what is needed and no more?",
        """\
Rate how concise the response is. Here padding counts: repetition, preamble, needless caveats and matters that were \
not asked about. Detail that the question needs is not padding.

The question:
{query}

The response:
{response}

1: It is nearly all padding, or holds no answer.
2: More than half of it is padding.
3: The answer is easy to find, but several sentences could go.
4: A phrase or a sentence could go.
5: Nothing could go without loss.""",
    ),
    Sample(
        "summary",
        "Does it summarize the text in a column named source?",
        """\
Rate a summary of a text. It should hold the text's main points, and say nothing that the text doesn't.

The text:
{data.source}

The summary:
{response}

1: It misstates the text's main point, or is not a summary of this text.
2: It leaves out the main point, or adds a claim that would mislead.
3: It has the main point, but leaves out another that matters or gets a detail wrong.
4: It has every point that matters and nothing false, but gives a minor one undue weight.
5: It has every point that matters, each with due weight, and adds nothing.""",
    ),
    Sample(
        "conversation",
        "Does the last reply fit all that was said before?",
        """\
Rate how well the assistant's last reply fits the conversation before it.

The conversation, one message a line:
{messages}

The last reply:
{response}

1: It has nothing to do with the conversation.
2: It contradicts what was settled earlier, or misreads what the user's last message refers to.
3: It answers the last message, but forgets a fact or a wish that the user gave earlier.
4: It respects all that was said, but needlessly repeats or asks for something.
5: It answers the last message, and makes use of all that was said that bears on it.""",
    ),
)

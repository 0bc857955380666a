"""Accounts for the settings of a configuration that are neither prompts, providers nor tests."""

import re
from collections.abc import Collection, Iterator

from evaltrail.domain.errors import Refused
from evaltrail.domain.text.jsontext import dumps
from evaltrail.domain.text.wording import listed
from evaltrail.engine.converting.report import Conversion
from evaltrail.engine.sources.promptfoo.nodes import Node, Unconverted

_CONVERTED = {"description", "prompts", "providers", "targets", "tests", "scenarios", "defaultTest", "nunjucksFilters"}
_FLAGS = {"repeat": "--iterations", "maxConcurrency": "--concurrency"}
_CHANGES_TESTS = re.compile(r"grader|vars?|tests|assertions|prompts|providers|prompt(Prefix|Suffix)|filter.*")
_CHANGES_REQUESTS = re.compile(
    r"(OPENAI|ANTHROPIC|MISTRAL|LOCALAI)_(TEMPERATURE|MAX_(COMPLETION_)?TOKENS|TOP_[PK]|STOP|\w+_PENALTY)|"
    r"PROMPTFOO_(DISABLE_(TEMPLATING|VAR_EXPANSION|JSON_AUTOESCAPE|CONVERSATION_VAR|REF_PARSER)|PROMPT_SEPARATOR)"
)
"""The environment variables that promptfoo takes for settings."""
_CHANGE_VERDICTS = {
    "extensions": Refused(
        "Extension hooks can change any test or result.", "Move what they do into the target or into an evaluator."
    ),
    "redteam": Refused("evaltrail has no red teaming.", "Convert the file that `promptfoo redteam generate` writes."),
}
_SUMMARIES = {
    "derivedMetrics": Refused(
        "evaltrail derives no metrics from others. No verdict depends on them.",
        "For precision, recall and F1, use the `classification` evaluator. Compute others from an export.",
    ),
    "tracing": Refused("promptfoo's tracing has no equivalent.", "Give the target `spans: true`."),
}


def account_for_others(config: Node, environ: Collection[str], report: Conversion) -> list[Unconverted]:
    """Add the other settings to the report, and return those without which no verdict can be trusted."""
    settings = {name: node for name, node in config.entries().items() if node.raw and name not in _CONVERTED}
    report.unconverted += [
        settings.pop(name).unconverted(error) for name, error in _SUMMARIES.items() if name in settings
    ]
    lost = [settings.pop(name).unconverted(error) for name, error in _CHANGE_VERDICTS.items() if name in settings]
    lost += _lost_variables(settings.pop("env", config["env"]), environ, report)
    left_out = []
    for group in filter(None, (settings.pop(name, None) for name in ("evaluateOptions", "commandLineOptions"))):
        for name, node in group.entries().items():
            if name in _FLAGS:
                report.note(f"For `{name}`, start runs with {_FLAGS[name]} {node.raw}.")
            elif _CHANGES_TESTS.fullmatch(name):
                error = Refused(f"`{name}` changes the tests.", "Say it in the configuration itself.")
                lost.append(node.unconverted(error))
            else:
                left_out.append(node.path)
    whole = dumps(config.raw)
    left_out += [name for name in settings if f'"#/{name}' not in whole and name != "$schema"]
    if left_out:
        report.note(f"Left out, since no request or verdict depends on it: {listed(left_out, 20)}.")
    return lost


def _lost_variables(env: Node, environ: Collection[str], report: Conversion) -> Iterator[Unconverted]:
    given = env.entries() if env.raw else {}
    for name in filter(_CHANGES_REQUESTS.fullmatch, environ):
        report.note(f"promptfoo takes the variable {name}, which is set here, for a setting. evaltrail doesn't.")
    for name in filter(_CHANGES_REQUESTS.fullmatch, [*given]):
        hint = "Say it in the provider's `config`, the prompts or the tests, and convert again."
        yield given.pop(name).unconverted(Refused(f"{name} changes what promptfoo sends.", hint))
    if given:
        report.note(f"A suite file sets no variables. Put {listed([*given], 20)} in .env, where they are needed.")

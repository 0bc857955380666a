"""Accounts for the settings of a configuration that are neither prompts, providers nor tests."""

from evaltrail.domain.errors import Refused
from evaltrail.domain.text.jsontext import dumps
from evaltrail.domain.text.wording import listed
from evaltrail.engine.converting.report import Conversion
from evaltrail.engine.sources.promptfoo.nodes import Node, Unconverted

_CONVERTED = {"description", "prompts", "providers", "targets", "tests", "scenarios", "defaultTest", "nunjucksFilters"}
_FLAGS = {"repeat": "--iterations", "maxConcurrency": "--concurrency"}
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


def account_for_others(config: Node, report: Conversion) -> list[Unconverted]:
    """Add the other settings to the report, and return those without which no verdict can be trusted."""
    settings = {name: node for name, node in config.entries().items() if node.raw and name not in _CONVERTED}
    report.unconverted += [
        settings.pop(name).unconverted(error) for name, error in _SUMMARIES.items() if name in settings
    ]
    lost = [settings.pop(name).unconverted(error) for name, error in _CHANGE_VERDICTS.items() if name in settings]
    if env := settings.pop("env", None):
        report.note(
            f"A suite file sets no variables. Put {listed([*env.entries()], 20)} in .env, where they are needed."
        )
    left_out = []
    for group in filter(None, (settings.pop(name, None) for name in ("evaluateOptions", "commandLineOptions"))):
        for name, node in group.entries().items():
            if name in _FLAGS:
                report.note(f"For `{name}`, start runs with {_FLAGS[name]} {node.raw}.")
            elif name in (
                "grader",
                "vars",
                "var",
                "tests",
                "assertions",
                "promptPrefix",
                "promptSuffix",
            ) or name.startswith("filter"):
                lost.append(
                    node.unconverted(Refused(f"`{name}` changes the tests.", "Say it in the configuration itself."))
                )
            else:
                left_out.append(node.path)
    whole = dumps(config.raw)
    left_out += [name for name in settings if f'"#/{name}' not in whole and name != "$schema"]
    if left_out:
        report.note(f"Left out, since no request or verdict depends on it: {listed(left_out, 20)}.")
    return lost

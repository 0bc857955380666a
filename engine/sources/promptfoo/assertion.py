"""One of promptfoo's assertions in one test, with what is needed to convert it."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from evaltrail.domain.errors import Refused
from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.sources.promptfoo.nodes import DATA_ENDINGS, FILE, Node, with_files_read
from evaltrail.engine.sources.promptfoo.rendering import render
from evaltrail.engine.sources.promptfoo.templates import variables

Check = dict[str, Json]
"""A check as a suite file writes it in full."""
EMBEDDING_MODEL = "text-embedding-3-large"
"""The model that promptfoo's `similar` uses unless it is told another."""


def _default_model(provider: Node, embeds: bool) -> dict[str, Json]:
    if provider.raw:
        raise Refused("A row can't choose its own judge.", "Give the suite a `judge`, or move this test into it.")
    return {"model": EMBEDDING_MODEL} if embeds else {}


@dataclass(frozen=True)
class Surroundings:
    """What converting a test needs to know of the suite that it goes into. The defaults are what a source knows."""

    base: Path
    """The folder from which checks give their paths."""
    may_be_structured: bool = True
    """False if every target's output is text."""
    tools: list[Json] | None = None
    """The tools that every target offers its model."""
    model_of: Callable[[Node, bool], dict[str, Json]] = _default_model
    """Gives the options that name a grading provider's model, or its embedding model if the second argument is true."""
    target_options: Collection[str] = ()
    """The options of tests that the targets carry out, since every test has them."""
    runs_scripts: bool = False
    """True if the targets compute the variables that name a script."""
    variables: Collection[str] = ()
    """The names that the targets' templates read, which a test's metadata must not fill in."""


@dataclass(frozen=True)
class Assertion:
    node: Node
    values: Mapping[str, Json]
    computed: Collection[str]
    """The names of the variables whose values code gives during a run."""
    options: Mapping[str, Node]
    """The test's options."""
    surroundings: Surroundings

    @property
    def type(self) -> str:
        return str(self.node["type"].raw).removeprefix("not-")

    @property
    def negated(self) -> bool:
        return str(self.node["type"].raw).startswith("not-")

    def setting(self, name: str) -> Node:
        """Return one of the assertion's settings, or else the test's option of that name."""
        return self.node[name] if self.node[name].raw else self.options.get(name, self.node[name])

    def threshold(self, default: float | None = None) -> float:
        threshold = default if self.node["threshold"].raw is None else self.node["threshold"].raw
        if isinstance(threshold, bool) or not isinstance(threshold, int | float):
            raise Refused(f"`{self.type}` needs a number as its threshold.")
        return threshold

    @property
    def value(self) -> Json:
        """The assertion's value, with its templates filled in and its files read."""
        value = self.node["value"].value
        return [*map(self._filled, value)] if isinstance(value, list) else self._filled(value)

    def _filled(self, value: Json) -> Json:
        if not isinstance(value, str):
            return value
        if not value.startswith(FILE):
            return self.render(value)
        if value.lower().endswith(".csv"):
            raise Refused(f"The value of `{self.type}` is a table.", "Write it out, or save it as a JSON file.")
        content = with_files_read(value, self.node.files)
        if self.node.in_tests_file and isinstance(content, str):
            return self.render(content)
        return content if value.lower().endswith(DATA_ENDINGS) else content.strip()

    def render(self, text: str, **more: str) -> str:
        may_change = "transformVars" in self.surroundings.target_options
        return render(text, {**self.values, **more}, variables(text) - more.keys() if may_change else self.computed)

    @property
    def text(self) -> str:
        if not isinstance(value := self.value, str):
            raise Refused(f"`{self.type}` needs a text as its value.")
        return value

    def path_of(self, variable: str) -> str:
        """Return the path at which an evaluator reads one of the test's variables."""
        if "transformVars" in self.surroundings.target_options:
            raise Refused(f"`transformVars` may change `{variable}`.", f"Map the check to trace.values.{variable}.")
        if variable not in self.values:
            raise Refused(f"`{self.type}` needs the variable `{variable}`.")
        return f"trace.values.{variable}" if variable in self.computed else f"case.{variable}"

    def matching(self, kind: str, options: Json, **settings: Json) -> Check:
        """Return a check whose metric `match` decides."""
        objectives = {"objectives": {"match": False}} if self.negated else {}
        return {"kind": kind, "options": options, **settings, **objectives}

    def bounded(self, metric: str, bound: str, limit: float, *, whole: bool = False) -> dict[str, Json]:
        """Return the objectives for a metric that must be `at_least` or `at_most` a limit, or not be so."""
        if self.negated:
            step = 1 if whole else 1e-9  # An objective includes its limit, and a negated assertion doesn't.
            bound, limit = ("at_most", limit - step) if bound == "at_least" else ("at_least", limit + step)
        return {metric: {bound: round(limit, 12)}}

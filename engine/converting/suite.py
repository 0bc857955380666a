"""Puts a converted suite together."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.evaluators.registry import evaluator_kind
from evaltrail.domain.text.jsontext import Json, dumps
from evaltrail.domain.text.wording import listed
from evaltrail.engine.converting import case_lists, tests
from evaltrail.engine.converting.conversations import as_conversations
from evaltrail.engine.converting.endpoints import Connections
from evaltrail.engine.converting.evaluators import take_evaluators
from evaltrail.engine.converting.graders import Graders
from evaltrail.engine.converting.ignored import note_ignored
from evaltrail.engine.converting.names import unique
from evaltrail.engine.converting.other_settings import account_for_others
from evaltrail.engine.converting.prices import price_of
from evaltrail.engine.converting.report import Conversion
from evaltrail.engine.converting.targets import TargetMaker
from evaltrail.engine.converting.value_checks import check_values
from evaltrail.engine.sources.promptfoo.assertion import Check, Surroundings
from evaltrail.engine.sources.promptfoo.cases import ConvertedCase, convert_test
from evaltrail.engine.sources.promptfoo.checks import placeholder
from evaltrail.engine.sources.promptfoo.nodes import Node, Unconverted

_JUDGES_DIFFER = (
    "Judges' scores will differ from promptfoo's, since evaltrail has prompts and scales of its own. "
    "Check the thresholds against a first run."
)


class SuiteBuilder:
    def __init__(self, config: Node, root: Path, base: Path, environ: Mapping[str, str], report: Conversion) -> None:
        """`root` is the project's folder, and `base` is the suite file's."""
        self._config, self._root, self._base, self._report = config, root, base, report
        self._environ = environ
        self._default = config["defaultTest"].loaded()
        self._groups = tests.read_groups(config, self._default)
        self._shared = tests.shared_options(self._groups)
        self._connections = Connections(environ, config["env"], report)
        values = tests.written_values(self._groups)
        self._targets = TargetMaker(config, base, self._shared, values, self._connections, report).make()
        self._variables = {name for target in self._targets for name in target.variables}
        self._graders = Graders(self._default["options"]["provider"], self._targets, self._connections)

    def build(self) -> dict[str, Json]:
        report, cases = self._report, self._convert_tests()
        evaluators, for_each_case = take_evaluators(self._default["assert"].loaded_items(), cases)
        checks = [*evaluators, *(check for case in cases for check in [*case.all_checks, *case.turn_checks])]
        report.unconverted += [lost for case in cases for lost in case.lost]
        note_ignored(self._groups, report)
        self._add_prices(checks)
        self._check_tool_calls(checks)
        for lost, targets in self._lost_to_targets():
            name = unique("unconverted", [each["name"] for each in evaluators])
            evaluators.append({"name": name} | placeholder(lost) | ({"targets": targets} if targets else {}))
            report.unconverted.append(lost)
        sources, own = self._split_cases(for_each_case)
        sourced = [case for group in self._groups if group.file for case in group.cases]
        files = case_lists.file_columns(own, sourced, self._root, dumps(checks))
        judge = self._judge(checks)
        written = [target.written() for target in self._targets]
        used = {each.get("connection") for each in [judge, *(part.get("options", {}) for part in [*written, *checks])]}
        if not evaluators and (unchecked := sum(not (case.all_checks or case.turn_checks) for case in cases)):
            report.note(
                f"Without assertions, promptfoo passes a case, and evaltrail leaves it unscored ({unchecked:,} here)."
            )
        report.targets, report.cases, report.evaluators = len(written), len(cases), len(evaluators)
        report.checks = sum(len(case.all_checks) + len(case.turn_checks) for case in cases)
        report.unconverted = [*dict.fromkeys(report.unconverted)]
        suite = {
            "name": report.suite,
            "connections": [{"name": name} | each for name, each in self._connections.written.items() if name in used],
            "judge": judge,
            "targets": written,
            "evaluators": evaluators,
            "columns": dict.fromkeys(files, "file") | dict.fromkeys(self._variables_without_values(cases), "string"),
            "sources": sources,
            "cases": [*case_lists.written_cases(own, files, self._base)],
        }
        return {key: value for key, value in suite.items() if value}

    def _convert_tests(self) -> list[ConvertedCase]:
        called = [target.called for target in self._targets]
        surroundings = Surroundings(
            self._base,
            may_be_structured=any(each.may_be_structured for each in called),
            tools=called[0].tools if called and all(each.tools == called[0].tools for each in called) else None,
            model_of=self._graders.options,
            target_options=self._shared,
            runs_scripts=True,
            variables=self._variables,
        )
        layers = (layer for group in self._groups for test in group.tests for layer in test)
        stored = {str(name) for layer in layers if (name := layer["options"]["storeOutputAs"].raw)}
        converted = []
        for group in self._groups:
            for test in group.tests:
                for case in convert_test(test, surroundings):
                    check_values(case, test[-1], self._targets, stored)
                    group.cases.append(case)
                    converted.append((test, case))
        if dialogue := next((target.prompt.dialogue for target in self._targets), None):
            self._report.note("The tests became the turns of conversations. A conversation passes if all its turns do.")
            unread = [group for group in self._groups if not group.tests]
            self._groups = [tests.Group([], cases=as_conversations(converted, dialogue)), *unread]
        return [case for group in self._groups for case in group.cases]

    def _add_prices(self, checks: list[Check]) -> None:
        if not any(check["kind"] == "cost" for check in checks):
            return
        for target in self._targets:
            if target.model and (price := price_of(target.model.name, target.provider.config)):
                prices = self._connections.written[target.called.options["connection"]].setdefault("prices", {})
                if prices.setdefault(target.model.name, price) != price:
                    problem = f"Another provider has another price for {target.model.name} at the same endpoint."
                    error = Refused(problem, "Give this target a connection of its own, with its `prices`.")
                    target.called.lost.append(target.provider.node.unconverted(error))
                self._report.note(
                    "The connections have the prices that promptfoo counts with. Check that they are yours."
                )
            else:
                # The check itself is then an error, so nothing needs to stand in its place.
                hint = (
                    "Add the model to its connection's `prices`."
                    if target.model
                    else "Map `cost` to a path in the output."
                )
                error = Refused(f"`cost` needs the price of {target.called.name}, which is not known.", hint)
                self._report.unconverted.append(target.provider.node.unconverted(error))

    def _check_tool_calls(self, checks: list[Check]) -> None:
        if all(check["kind"] in ("latency", "cost", "unconverted") for check in checks):
            return
        for target in self._targets:
            model = target.model
            if (
                target.called.tools
                and model
                and (model.service in ("anthropic", "gemini", "ollama") or model.api == "responses")
            ):
                problem = "The assertions expect tool calls in this provider's own form, and evaltrail gives OpenAI's."
                error = Refused(problem, "Check the calls with a `tool_calls` evaluator.")
                target.called.lost.append(target.provider.node.unconverted(error))

    def _lost_to_targets(self) -> Iterator[tuple[Unconverted, list[str] | None]]:
        """Yield what whole targets lack, with those targets' names, or None if it is all of them."""
        yield from ((lost, None) for lost in account_for_others(self._config, self._environ, self._report))
        for lost in dict.fromkeys(lost for target in self._targets for lost in target.called.lost):
            names = [target.name for target in self._targets if lost in target.called.lost]
            yield lost, names if len(names) < len(self._targets) else None

    def _split_cases(self, assertions: list[Node]) -> tuple[list[Json], list[ConvertedCase]]:
        """Return the sources, and the cases that the suite file lists. A group that is no source loses its `file`."""
        options = {
            name: node.value
            for name, node in self._default["options"].entries().items()
            if name not in (*self._shared, "provider")
        }
        given = {name: node.value for name, node in self._default.entries().items() if name != "description"}
        given |= {"options": options, "assert": [node.value for node in assertions]}
        defaults, own = {name: value for name, value in given.items() if value}, []
        sources: dict[str, Json] = {}
        for group in self._groups:
            source = case_lists.as_source(group, defaults, self._config.files.folder, self._root, self._base, sources)
            if source and not ("description" in self._variables and case_lists.adds_description(group)):
                sources[source["name"]] = source
                if "run_code" in source:
                    self._report.note(
                        f"The tests in {source['path']} have code, which the source's `run_code` lets run."
                    )
                continue
            if group.file and group.cases:
                shown = self._config.files.shown(group.file)
                self._report.note(f"The tests of {shown} were copied into the suite file, so edit them there.")
            group.file = None
            own += group.cases
        return [*sources.values()], own

    def _judge(self, checks: list[Check]) -> dict[str, Json]:
        kinds = [(evaluator_kind(check["kind"]), check.get("options", {})) for check in checks]
        if any(options.get("within") for _, options in kinds):
            self._report.note(
                "`contains-json` needs valid JSON here. promptfoo also takes YAML in braces, such as {a: 1}."
            )
        judged = [options for kind, options in kinds if kind.paid and not kind.embeds]
        if judged:
            self._report.note(_JUDGES_DIFFER)
        if all("model" in options for options in judged):
            return {}
        if self._graders.is_chosen:
            self._report.note(
                f"The configuration names no judge, so the suite's `judge` is {self._graders.judge['model']}."
            )
        return self._graders.judge

    def _variables_without_values(self, cases: list[ConvertedCase]) -> list[str]:
        given = {name for case in cases for name in case.values}
        unknown = sorted(self._variables - given)
        if unknown and "transformVars" not in self._shared:
            self._report.note(
                f"No test has a value for {listed(unknown)}, so nothing is filled in there, as in promptfoo."
            )
        return unknown

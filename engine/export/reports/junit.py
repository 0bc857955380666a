"""Exports a run as JUnit XML, with a test suite for each target, a test for each trial, and tests for the gate."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TextIO
from xml.etree.ElementTree import Element, SubElement, tostring
from xml.sax.saxutils import quoteattr

from evaltrail.domain.results.figures import measured
from evaltrail.domain.text.control_characters import visible
from evaltrail.engine.export.reports import plain_text
from evaltrail.engine.export.reports.report import Entry, Report

_MAX_VALUE_LENGTH = 4_000
_MAX_MESSAGE_LENGTH = 500
_TAGS = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def write(report: Report, file: Path) -> None:
    run, gates = report.run, list(_gate_tests(report))
    counts = {target.name: _counts(report, target.name) for target in run.targets}
    of_gates = {"tests": len(gates)} | {key: sum(g.find(tag) is not None for g in gates) for key, tag in _TAGS.items()}
    totals = {key: count + sum(own[key] for own in counts.values()) for key, count in of_gates.items()}
    del totals["skipped"]  # the schemas allow it on a test suite only
    with file.open("w", encoding="utf-8") as out:
        out.write('<?xml version="1.0" encoding="UTF-8"?>\n')
        out.write(f"<testsuites {_attributes(name=run.suite, **totals, time=f'{report.seconds():.3f}')}>\n")
        for target, own in counts.items():
            tests = (_trial_test(report, entry) for entry in report.entries(target))
            _write_suite(out, report, f"{run.suite}.{target}", own, report.seconds(target), tests)
        if gates:
            _write_suite(out, report, f"{run.suite} gate", of_gates, 0, gates)
        out.write("</testsuites>\n")


def _counts(report: Report, target: str) -> dict[str, int]:
    tests = report.count(target)
    failures, errors, passes = (report.count(target, (outcome,)) for outcome in ("failed", "error", "passed"))
    return {"tests": tests, "failures": failures, "errors": errors, "skipped": tests - failures - errors - passes}


def _attributes(**values: object) -> str:
    return " ".join(f"{name}={quoteattr(visible(str(value)))}" for name, value in values.items())


def _write_suite(
    out: TextIO, report: Report, name: str, counts: dict[str, int], seconds: float, tests: Iterable[Element]
) -> None:
    run = report.run
    out.write(f"<testsuite {_attributes(name=name, **counts, time=f'{seconds:.3f}', timestamp=run.started[:19])}>\n")
    out.write("<properties>\n")
    for label, value in [("Run", str(run.run)), *plain_text.facts(run)]:
        out.write(f"<property {_attributes(name=label.lower(), value=value)}/>\n")
    out.write("</properties>\n")
    out.writelines(tostring(test, encoding="unicode") + "\n" for test in tests)
    out.write("</testsuite>\n")


def _test_element(group: str, name: str, seconds: float = 0) -> Element:
    return Element("testcase", classname=visible(group), name=visible(name), time=f"{seconds:.3f}")


def _add_result(test: Element, tag: str, message: str, text: str) -> None:
    SubElement(test, tag, message=plain_text.one_line(message, _MAX_MESSAGE_LENGTH)).text = text


def _trial_test(report: Report, entry: Entry) -> Element:
    run, trial = report.run, entry.trial
    test = _test_element(f"{run.suite}.{trial.target}", plain_text.trial_name(run, trial), trial.latency or 0)
    metrics = [f"{plain_text.one_line(name, 100)}: {measured(value)}" for name, value in trial.metrics.items()]
    text = "\n".join([plain_text.describe_trial(entry, _MAX_VALUE_LENGTH), *metrics])
    text = text.replace("[[ATTACHMENT|", "[[ATTACHMENT\\|")  # or Jenkins and GitLab would attach the file it names
    if trial.outcome in ("failed", "error"):
        _add_result(test, "failure" if trial.outcome == "failed" else "error", trial.reason, text)
        return test
    if trial.outcome != "passed":
        _add_result(test, "skipped", "No objective applied to it." if trial.outcome else "It has not been scored.", "")
    SubElement(test, "system-out").text = text
    return test


def _gate_tests(report: Report) -> Iterator[Element]:
    """Yield JUnit tests for the gate, which can fail though no trial does. An unfinished run gets one error instead."""
    run, gate = report.run, report.suite.gate
    group = f"{run.suite} gate"
    if not run.has_verdict:
        test, sentence = _test_element(group, "the run finishes"), plain_text.verdict_on(run).sentence
        _add_result(test, "error", sentence, visible(run.reason or sentence))
        yield test
        return
    stated = gate.min_pass_rate is not None or bool(gate.metrics) or bool(run.baseline)
    for target in run.targets:
        fails = plain_text.gate_of(run, target) is False
        if stated or (fails and not target.failed and not target.errors):
            test = _test_element(group, f"the gate holds for {target.name}")
            if fails:
                _add_result(test, "failure", "; ".join(target.gate_failures), visible("\n".join(target.gate_failures)))
            elif target.gate is None:
                _add_result(test, "skipped", "No case passed or failed.", "")
            if run.baseline:
                notes = (note for name, note in plain_text.baseline_notes(run) if name == target.name)
                SubElement(test, "system-out").text = "\n".join([*plain_text.remarks_on(run), *notes])
            yield test

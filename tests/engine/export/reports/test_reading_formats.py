"""JUnit XML, Markdown and HTML, each read back by a parser."""

import json
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from evaltrail.engine.export.reports.html_trials import MOST_TRIALS
from support.browser import open_browser
from support.cli import ok
from support.projects import MATCH, run_suite, write_suite

OUTPUTS = {
    "controls": ("\x1b[2Jred\0\r\uffff", r"\x1b[2Jred\x00\r\uffff"),
    "list": (["yes|no", "maybe"], '"yes|no"'),
    "city": ({"city": "京都"}, "京都"),
    "formula": ("=1+1", "=1+1"),
    "script": ("<script>document.title='ran'</script>", "<script>document.title='ran'</script>"),
    "pipe": ("a | b\n--|--\nc | d", "a | b"),
    "@team </code></summary> `#1`": ("```\n\n</details>\n\n# big ![x](x.png) [y](y) www.example.com @team", "@team"),
    "attachment": ("[[ATTACHMENT|notes.txt]] ]]>", "]]>"),
}
METRIC = "a|b `c` @team <b>"
BOT = f"""
    def answer(say):
        if say == "raise":
            raise ValueError("no <b>answer</b>")
        return say

    def measure(actual):
        return {{{METRIC!r}: len(str(actual))}}
"""


def export(workspace, name):
    done = workspace.runs.export("latest", name)
    with open(done.file, encoding="utf-8") as file:
        return file.read(), done.warnings


def recorded(folder, cases, **suite):
    run_suite(workspace := write_suite(folder, cases=cases, **{"evaluators": [MATCH]} | suite))
    return workspace


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("mixed")


@pytest.fixture(scope="module")
def mixed(folder):
    """One case passes, one is unscored, one errs, and the awkward ones fail."""
    says = {"fine": "yes", "idle": "so", "broken": "raise"} | {name: output for name, (output, _) in OUTPUTS.items()}
    cases = [
        {"name": name, "values": {"say": say} | ({} if name == "idle" else {"expected": "yes"})}
        for name, say in says.items()
    ]
    workspace = write_suite(
        folder,
        BOT,
        cases=cases,
        columns={"say": "json", "expected": "string"},
        evaluators=[
            MATCH | {"when": "case.expected"},
            {"name": "own", "kind": "python", "options": {"function": "bot.py:measure"}},
        ],
        gate={"min_pass_rate": 0.5, "metrics": {f"own.{METRIC}": {"at_most": 1}}},
    )
    run_suite(workspace)
    return workspace


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text, self.prose, self._code = [], set(), "", "", 0
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attrs}
        self._code += tag == "code"

    def handle_endtag(self, tag):
        self._code -= tag == "code"

    def handle_data(self, data):
        self.text += data
        self.prose += "" if self._code else data


def rendered(markdown):
    return Page(MarkdownIt("gfm-like").render(markdown))


def marks(root):
    return {
        test.get("name"): [child.tag for child in test if child.tag != "system-out"] for test in root.iter("testcase")
    }


def test_junit_tells_failures_errors_and_skips_apart_and_counts_them(mixed):
    root = ElementTree.fromstring(export(mixed, "r.xml")[0])
    assert marks(root) == {"fine": [], "idle": ["skipped"], "broken": ["error"]} | {
        name: ["failure"] for name in [*OUTPUTS, "the gate holds for bot"]
    }
    for group in [root, *root]:
        for count, tag in {"tests": "testcase", "failures": "failure", "errors": "error"}.items():
            assert int(group.get(count)) == len(list(group.iter(tag)))
    assert root[0].get("skipped") == "1"
    assert "ValueError: no <b>answer</b>" in root.find(".//error").get("message")


def test_junit_keeps_outputs_as_text(mixed):
    root = ElementTree.fromstring(export(mixed, "r.xml")[0])
    texts = {test.get("name"): "".join(test.itertext()) for test in root.iter("testcase")}
    assert [name for name, (_, shown) in OUTPUTS.items() if shown not in texts[name]] == []
    assert "[[ATTACHMENT|" not in texts["attachment"]


def test_junit_fails_where_only_the_gate_does(tmp_path):
    cases = [{"name": "vital", "values": {"output": "a"}, "must_pass": True}]
    root = ElementTree.fromstring(export(recorded(tmp_path, cases, evaluators=[]), "r.xml")[0])
    assert marks(root) == {"vital": ["skipped"], "the gate holds for bot": ["failure"]}


def test_junit_has_one_test_with_its_own_name_for_each_trial(tmp_path):
    workspace = write_suite(tmp_path, cases=[{"output": "a", "expected": "a"}], evaluators=[MATCH])
    run_suite(workspace, iterations=2)
    root = ElementTree.fromstring(export(workspace, "r.xml")[0])
    assert marks(root) == {"c1 (iteration 1)": [], "c1 (iteration 2)": []}


def test_markdown_gives_the_verdict_first_and_then_the_figures(mixed):
    text, warnings = export(mixed, "r.md")
    assert text.startswith("## ❌ Failed: `s`, run 1\n")
    assert "| `bot` | ❌ fails | **10.0%** | 1.8% to 40.4% | 1 | 8 | 1 | 1 |" in text
    assert "| `same.match` | 11.1% | 2.0% to 43.5% | true | 9 | 1 | 1 |" in text
    assert not warnings and "Left out" not in text


def test_users_text_makes_nothing_in_markdown(mixed):
    page = rendered(export(mixed, "r.md")[0])
    assert [shown for _, shown in OUTPUTS.values() if shown not in page.text] == []
    assert page.text.count(METRIC) >= 2
    assert "@" not in page.prose and "#" not in page.prose
    assert not {"a", "img", "script", "b", "h1"} & set(page.tags)
    assert [page.tags.count(tag) for tag in ("table", "td", "details")] == [2, 8 + 2 * 7, len(OUTPUTS) + 1]


def test_markdown_fits_a_comment_and_counts_what_it_leaves_out(tmp_path):
    cases = [{"output": "京" * 900, "expected": "都" * 900, "more": "😀" * 900, "n": str(n)} for n in range(30)]
    text, warnings = export(recorded(tmp_path, cases), "r.md")
    shown = rendered(text).tags.count("details")
    assert len(text.encode()) < 65_536 and 0 < shown < 20
    assert warnings == [f"Left out to fit a comment: {30 - shown} failed or erred trials."]
    assert warnings[0] in text and "300 more characters left out" in text


def test_many_failures_of_one_target_leave_room_for_another_s(tmp_path):
    targets = [{"name": name, "kind": "recorded", "inputs": {"output": f"case.{name}"}} for name in ("old", "new")]
    cases = [{"old": "no", "new": "yes" if n < 29 else "no", "expected": "yes"} for n in range(30)]
    assert "c30 on new" in rendered(export(recorded(tmp_path, cases, targets=targets), "r.md")[0]).text


def test_html_keeps_outputs_as_text_and_refers_to_nothing(mixed):
    page = Page(export(mixed, "r.html")[0])
    assert [shown for _, shown in OUTPUTS.values() if shown not in page.text] == []
    assert page.tags.count("script") == 1 and "rect" in page.tags
    assert not {"src", "href"} & page.attributes


def test_a_large_page_has_some_of_each_outcome_and_counts_the_rest(tmp_path):
    targets = [{"name": f"t{n}", "kind": "recorded", "inputs": {"output": "case.output"}} for n in range(10)]
    cases = [{"output": "no" if n else "yes", "expected": "yes"} for n in range(MOST_TRIALS // 10 + 1)]
    text, warnings = export(recorded(tmp_path, cases, targets=targets), "r.html")
    assert (text.count('"trial failed"'), text.count('"trial passed"')) == (MOST_TRIALS - 10, 10)
    assert "leaves out these trials: 10 failed." in warnings[0] and warnings[0] in text


@pytest.mark.parametrize("command", [["show"], ["results"], ["results", "--full"]])
def test_the_terminal_shows_outputs_and_obeys_none(mixed, folder, command):
    out = ok(folder, "run", *command).out
    assert "a | b" in out or command == ["show"]  # which has only the first failures
    assert not set("\x1b\0\r") & set(out)
    assert [shown for shown in ("京都", "=1+1", "<script>", "[2Jred", "yes|no") if shown not in out] == []


@pytest.mark.integration
def test_the_page_filters_and_searches_in_a_browser(mixed, folder, tmp_path):
    export(mixed, "r.html")
    names = "[...document.querySelectorAll('summary b')].filter(b => b.checkVisibility()).map(b => b.textContent)"
    with open_browser(tmp_path) as browser:

        def choose(id, value):
            browser.value(f"{id}.value = {json.dumps(value)}; {id}.dispatchEvent(new Event('input', {{bubbles: 1}}))")
            return browser.value(names)

        browser.visit(folder / "r.html", width=360)
        assert browser.value(names) == [*OUTPUTS, "broken", "fine", "idle"]
        browser.value("document.querySelectorAll('details').forEach(each => each.open = true)")
        assert browser.value("document.documentElement.scrollWidth") <= 360
        assert choose("outcome", "error") == ["broken"]
        assert choose("search", "京都") == []
        assert choose("outcome", "") == ["city"]
        assert browser.value("document.title") == "Failed: s, run 1"
        assert browser.told("Log.entryAdded") == browser.told("Runtime.exceptionThrown") == []
        asked = [each["request"]["url"] for each in browser.told("Network.requestWillBeSent")]
        assert asked == [(folder / "r.html").as_uri()]

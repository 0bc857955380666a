"""The class in docs/architecture.md is all that a new evaluator kind takes."""

import json
import subprocess
import sys

from support.manual import ROOT, blocks

# In a process of its own, where the page's file is one more module of the package and nothing else differs.
TRIAL = """
import asyncio, json, sys
from evaltrail.domain.scoring import evaluators
evaluators.__path__.append(sys.argv[1])

import reference
from textual.app import App
from evaltrail.engine import Workspace
from evaltrail.tui.setup.evaluators import EvaluatorForm
from evaltrail.tui.setup.part_form import FormContext
from evaltrail.tui.setup.observed_paths import ObservedPaths
from support.cli import cli, ok

ok(".", "suite", "create", "s")
ok(".", "case", "add", "s", "short", "--value", "answer=Yes")
ok(".", "case", "add", "s", "long", "--value", "answer=Yes, we do")
ok(".", "target", "add", "s", "old", "--kind", "recorded", "--input", "output=case.answer")
configure = (".", "evaluator", "configure", "s", "brief", "--kind", "word_limit", "--option")
refusal = cli(*configure, "limit=-1")
ok(*configure, "limit=2")
run = cli(".", "run", "start", "s")
suite = Workspace(".").suites.get("s")

async def form_fields():
    async with App().run_test():  # widgets can be made only inside an app
        form = EvaluatorForm(FormContext(suite, None, ObservedPaths()), suite.evaluators[0])
        return {field.key: field.about for field in form.kind_fields()}

print(json.dumps({
    "refusal": [refusal.code, refusal.err],
    "help": ok(".", "evaluator", "kinds", "word_limit").out,
    "schema": ok(".", "suite", "schema").out,
    "fields": asyncio.run(form_fields()),
    "reference": "\\n".join(reference.kinds()),
    "run": [run.code, run.out],
}))
"""


def test_a_new_evaluator_kind_is_one_definition(tmp_path):
    [example] = [block for block in blocks(ROOT / "docs/architecture.md") if block.file]
    (module := tmp_path / "added").mkdir()
    (module / "word_limit.py").write_text(example.text)
    script = f"import sys; sys.path += {[str(ROOT / 'tests'), str(ROOT / 'scripts')]}\n{TRIAL}"
    done = subprocess.run([sys.executable, "-P", "-c", script, module], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    seen, about = json.loads(done.stdout), "The most words that pass."

    assert seen["refusal"][0] == 2
    assert "is not 0 or more" in seen["refusal"][1]
    assert "The output has no more words than a limit." in seen["help"]
    assert f"Required. {about}" in seen["help"]
    assert about in seen["schema"]
    assert seen["fields"]["options.limit"] == about
    assert {"options.actual", "objectives.match", "objectives.words"} <= seen["fields"].keys()
    assert f"| `limit` | number | Required. {about} |" in seen["reference"]
    code, summary = seen["run"]
    assert code == 1
    assert "1 passed, 1 failed" in summary
    assert "brief.words" in summary
    assert "3 words, and the limit is 2" in summary

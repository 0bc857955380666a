"""Runs CLI commands to create a log and a bundle in the current format, with every event type.

Usage: PYTHONPATH=tests python scripts/format_fixtures.py NAME

The files go to tests/formats/NAME/, which must not exist, because a release's fixtures are never regenerated.
"""

import json
import os
import shlex
import shutil
import sys
import tempfile
import time
from pathlib import Path

from evaltrail.engine import Workspace
from support.cli import cli
from support.formats import FORMATS
from support.git import commit, git
from support.model_server import ModelServer, Request

SUITE = """
name: support
cases:
  - {name: refund, values: {question: "How long do I have?", expected: 30 days}, must_pass: true}
  - {name: translation, values: {question: "What is Größe in English?", expected: size}}
  - {name: colour, values: {question: "What colour is the logo?", expected: red}}
  - {name: private, values: {question: "Where did my parcel go?", expected: 12 Private Lane}}
sources: [{name: tickets, path: tickets.csv, key: id}]
connections:
  - {name: local, base_url: "{env.MODEL_URL}", prices: {small: {input: 1, output: 2}, large: {input: 2, output: 4}}}
targets:
  - {name: bot, kind: chat, options: {connection: local, model: small, prompt: {$file: prompt.txt}}}
evaluators:
  - {name: same, kind: string_match, inputs: {expected: case.expected}}
  - {name: polite, kind: judge, options: {connection: local, model: small, condition: It is polite.}}
  - {name: length, kind: python, options: {function: "checks.py:length"}}
gate: {min_pass_rate: 0.8, metrics: {polite.match: {at_least: 0.5}}}
output: {path: results.csv}
"""
TYPED = """
name: typed
columns: {day: date, moment: timestamp, share: float, tags: "list[string]", any: json, order: object, model: model,
          items: object_set, page: file}
cases:
  - name: every tag
    values: {day: 2026-01-05, moment: "2026-01-05T09:30:00Z", share: 0.5, tags: [a, b], any: "7", page: prompt.txt,
             order: {$object: orders, key: 7}, items: {$objects: items, keys: [1, 2]}, model: {$model: small}}
  - {name: settles the order, values: {day: 25/12/2025}}
  - {name: two ways, values: {day: 03/04/2025}}
"""
CHECKED = """
name: checked
judge: {connection: local, model: small}
connections: [{name: local, base_url: "{env.MODEL_URL}"}]
targets: [{name: old, kind: recorded, inputs: {output: case.reply}, answer: output.answer}]
cases:
  - name: refund
    values: {reply: {answer: 30 days}}
    checks: [keywords: [30 days], keywords: [euros], judge: It is polite., python: "checks.py:length"]
"""
TALKS = """
name: talks
connections: [{name: local, base_url: "{env.MODEL_URL}", prices: {small: {input: 1, output: 2}}}]
targets:
  - name: agent
    kind: python
    options: {function: "agent.py:reply", spans: true}
    conversation: {turns: case.turns, user: {connection: local, model: small, goal: Get a refund.}, max_turns: 3}
cases:
  - name: refund
    values: {turns: [{say: Hello, checks: [tool_calls: [find]]}, {say: Thanks, checks: [keywords: [Bye]]}]}
gate: {metrics: {pass_hat_k.2: {at_least: 0.5}}}
"""
ROUTES = """
name: routes
targets: [{name: router, kind: recorded, inputs: {output: case.answer}}]
sources: [{name: log, path: routes.csv, key: id, where: [status=ok], sample: 4, seed: 1}]
evaluators: [{name: queue, kind: classification, inputs: {expected: case.queue}}]
gate: {metrics: {queue.macro_f1: {at_least: 0.5}, queue.recall.bug: {at_least: 0.9}}}
"""
EARLY = """
name: early
targets:
  - {name: old, kind: recorded, inputs: {output: case.expected}}
  - {name: new, kind: recorded, inputs: {output: case.answer}}
sources: [{name: rows, path: early.csv, key: id}]
evaluators: [{name: same, kind: string_match, inputs: {expected: case.expected}}]
gate: {min_pass_rate: 0}
"""
LONG = """
name: long
connections: [{name: local, base_url: "{env.MODEL_URL}"}]
targets: [{name: bot, kind: chat, options: {connection: local, model: small, prompt: "Notes: {notes}"}}]
sources: [{name: rows, path: long.jsonl, key: id}]
evaluators:
  - name: polite
    kind: judge
    options: {connection: local, model: small, condition: It is polite.}
    inputs: {question: case.notes}
"""
CODED = """
name: coded
connections: [{name: local, base_url: "{env.MODEL_URL}"}]
targets:
  - name: part
    kind: chat
    options: {connection: local, model: small, syntax: jinja, prompt: {$file: "prompts.txt#2"}}
    transform: {python: output.upper()}
  - name: messages
    kind: echo
    options:
      syntax: jinja
      values: {python: "{'words': len(context['vars']['question'].split())}"}
      messages: [{role: user, content: "{{ question }} ({{ words }} words)"}]
    transform: {javascript: "JSON.parse(output)[0].content"}
  - {name: function, kind: echo, options: {prompt_function: "prompts.py:build"}}
sources: [{name: tests, path: tests.csv, promptfoo: {}, run_code: true}]
evaluators:
  - {name: short, kind: javascript, options: {code: "output.length <= 22"}}
  - {name: loud, kind: python, options: {code: "output.isupper()"}, transform: [text, {python: "output[:3]"}]}
cases:
  - name: open
    values: {question: "Are you open?"}
    checks: [{string_match: "yes", transform: {javascript: output.toLowerCase()}}]
"""
NOTES = [" ".join(f'Größe "{case}-{line}" is {line**5}.\n' for line in range(50)) for case in range(3)]
AGENT = """
from opentelemetry import trace

def reply(message):
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "find"}
    with trace.get_tracer("agent").start_as_current_span("execute_tool find", attributes=attributes):
        return "Found it."
"""
FILES = {
    "talks.yaml": TALKS,
    "routes.yaml": ROUTES,
    "routes.csv": "id,status,queue,answer\n1,ok,bug,bug\n2,ok,bug,sale\n3,ok,sale,sale\n4,ok,sale,sale\n5,no,bug,bug\n",
    "early.yaml": EARLY,
    "early.csv": "id,expected,answer\n" + "".join(f"{number},right,wrong\n" for number in range(12)),
    "long.yaml": LONG,
    "long.jsonl": "".join(json.dumps({"id": f"n{at}", "notes": [text]}) + "\n" for at, text in enumerate(NOTES)),
    "coded.yaml": CODED,
    "prompts.txt": "Unused: {{ question }}\n---\n{{ question | trim }}\n",
    "prompts.py": "def build(question):\n    return f'Q: {question}'\n",
    "tests.csv": "question,__expected\nHow long do I have?,javascript: output.includes('30')\n",
    "agent.py": AGENT,
    "checked.yaml": CHECKED,
    "suite.yaml": SUITE,
    "typed.yaml": TYPED,
    "prompt.txt": "{question}",
    "tickets.csv": "id,question,expected\nt1,Are you open?,yes\n",
    "checks.py": "def length(output):\n    return len(output)\n",
}
ANSWERS = {
    "How long do I have?": "30 days",
    "What is Größe in English?": "größe",
    "What colour is the logo?": "blue",
    "Where did my parcel go?": "12 Private Lane",
    "Are you open?": "yes",
}
# If a line starts with a number, that is the command's expected exit code.
NIGHTLY = """
3 run start suite.yaml --concurrency 1 --tag branch=main -m Nightly
run prune 1 --yes
1 run resume 1
evaluator configure support polite --option "condition=It is civil."
target edit support bot --option model=large
case edit support colour --value expected=blue
run start support --baseline 1
run prefer 1 2 --criterion "It is in English." --connection local --model small
vote 1 2 "It is in English."
redact support private --yes
run export 2 -o run.evaltrail
1 run start checked.yaml
run export 3 -o checked.evaltrail
1 run start talks.yaml --iterations 2
run export 4 -o talks.evaltrail
1 run start routes.yaml
run export 5 -o routes.evaltrail
run start early.yaml --target old
1 run start early --target new --baseline latest:old --until-decided --seed 1 --concurrency 4
run export 7 -o early.evaltrail
1 run start coded.yaml
run export 8 -o coded.evaltrail
"""
RUNS = """
3 run start suite.yaml --concurrency 1 -m "The first run"
1 run resume 1
case edit support colour --value expected=blue -m "The logo is blue"
target edit support bot --option model=large -m "A larger model"
run start support --baseline 1
run start support --reuse --vary model=small,large
run rescore 1
run start support --case refund --iterations 2
run prune 5 --outputs --yes
run delete 5
run prefer 1 2 --criterion "It is in English." --connection local --model small
vote 1 2 "It is in English."
review sample 1 --size 3 --seed 1
review label 1 refund pass
review label 1 translation pass --reason "The word is right"
review label 1 colour fail
review unlabel 1 colour
evaluator configure support polite --option "condition=It is civil."
target edit support bot --option model=small
suite gate support --min-pass-rate 0.5
case edit support colour --value expected=green
run start support --baseline 2 --accept-changes
run import ../nightly/run.evaltrail
redact support private --yes -m "On request"
"""
EDITS = """
apply typed.yaml
column add typed number
column rename typed number count
column retype typed count integer
column move typed count 1
column remove typed count
case add typed passing --value share=1
case remove typed passing
undo
redo
source add typed rows --path tickets.csv --key id
source remove typed rows
connection add typed spare --base-url {env.MODEL_URL} --api responses --header X-Team=a --param seed=7 --price m=2,8,1
connection remove typed spare
target add typed old --kind recorded --input output=case.any
evaluator configure typed seven --kind string_match --option expected=7
evaluator remove typed seven
target remove typed old
suite rename typed types
suite archive types
suite restore types
apply checked.yaml
1 run start checked
1 run start talks.yaml --iterations 2
1 run start routes.yaml
run start early.yaml --target old
1 run start early --target new --baseline latest:old --until-decided --seed 1 --concurrency 4
1 run start coded.yaml
run start long.yaml --concurrency 1
run start long --reuse --concurrency 1
run start long --reuse --concurrency 1
run prune --suite long --keep 2 --outputs --yes
redact long n0 --yes
redact-text --env ERASED_TEXT --yes
backup log.db
"""


class MockModel:
    """A mock model for the target and the judge. It also stops a project's first run at the third case."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.stopped = folder, False

    def __call__(self, request: Request) -> str:
        if "<response-1-" in request.prompt:
            winner = 1 if "größe" in request.prompt.partition("<response-2-")[2] else 2
            return f'{{"reason": "The other one is German.", "winner": "{winner}"}}'
        if request.prompt.startswith("Notes: "):
            return "Thank you for the notes."
        if "colour" in request.prompt and not self.stopped:
            self.stopped = True
            with Workspace(self.folder, search=False) as workspace:
                workspace.runs.stop(1, wait=False)
            time.sleep(1.5)  # Give the run time to notice.
        answer = ANSWERS.get(request.prompt, '{"reason": "It is civil.", "verdict": true}')
        return "size" if (answer, request.body["model"]) == ("größe", "large") else answer


def vote(folder: Path, first: str, second: str, criterion: str) -> None:
    """Vote for the English output of the first pair. People vote in the TUI, so no command does this."""
    with Workspace(folder, search=False) as workspace:
        votes = workspace.preferences.votes(first, second, criterion)
        pair = workspace.preferences.blind(votes, workspace.preferences.queue(votes)[0])
        workspace.preferences.vote(pair, "right" if pair.left == "größe" else "left")


def build_project(folder: Path, commands: str) -> None:
    folder.mkdir()
    for name, text in FILES.items():
        (folder / name).write_text(text, "utf-8")
    git(folder, "init")
    commit(folder, "author-a", "Add the suites")
    with ModelServer(MockModel(folder)) as server:
        os.environ["MODEL_URL"] = server.url
        for words in filter(None, map(shlex.split, commands.splitlines())):
            expected = int(words.pop(0)) if words[0].isdigit() else 0
            if words[0] == "vote":
                vote(folder, *words[1:])
            elif (result := cli(folder, *words)).code != expected:
                sys.exit(f"`{shlex.join(words)}` exited with {result.code}, not {expected}.\n{result.err}")


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    if (fixtures := FORMATS / sys.argv[1]).exists():
        sys.exit(f"{fixtures} exists, and fixtures are never regenerated. Choose a new name.")
    os.environ |= {"EVALTRAIL_ACTOR": "ci", "ERASED_TEXT": "A larger model"}
    with tempfile.TemporaryDirectory() as scratch:
        build_project(nightly := Path(scratch, "nightly"), NIGHTLY)
        build_project(project := Path(scratch, "project"), RUNS + EDITS)
        files = [*nightly.glob("?*.evaltrail"), project / "log.db"]
        for file in files:
            for local_path in (scratch, sys.prefix, Path.home()):
                if os.fsencode(local_path) in file.read_bytes():
                    sys.exit(f"{file.name} contains the local path {local_path}.")
        fixtures.mkdir(parents=True)
        for file in files:
            shutil.copyfile(file, fixtures / file.name)


if __name__ == "__main__":
    main()

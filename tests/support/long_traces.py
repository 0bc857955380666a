"""Projects whose traces repeat their cases and outputs, and random histories of runs and erasures in them."""

import json
import random
import string

from evaltrail.engine import Refused, RunOptions
from support.erasure import stored_bytes
from support.histories import sql
from support.projects import write_suite

JUDGES_PHRASE = "only more text to be judged"
"""A part of the judge's system prompt, which is in no case, setting or output."""


def prose(seed, words=300):
    """Return text that no other seed gives, with characters that JSON escapes or that take several bytes."""
    rng = random.Random(seed)
    endings = [" "] * 40 + ["\n", '" ', "\\ ", "ö ", "名 ", "😀 "]
    return "".join("".join(rng.choices(string.ascii_lowercase, k=8)) + rng.choice(endings) for _ in range(words))


def model(request):
    """Play the target or the judge. Like a real model, it never says the same twice."""
    if request.body["model"] == "judge":
        return json.dumps({"reason": prose(request.time, 20), "verdict": True})
    return prose(request.time)


def project(folder, server, contexts=None):
    """The cases c1, c2… have the contexts, which are by default three texts."""
    options = {"connection": "mock", "model": "bot", "prompt": "Context: {context}\nAnswer now."}
    judge = {"connection": "mock", "model": "judge", "condition": "It is kind."}
    workspace = write_suite(
        folder,
        cases=[{"context": each} for each in contexts or map(prose, (1, 2, 3))],
        connections=[{"name": "mock", "base_url": server.url}],
        targets=[{"name": "bot", "kind": "chat", "options": options}],
        evaluators=[{"name": "kind", "kind": "judge", "options": judge, "inputs": {"question": "case.context"}}],
    )
    workspace.suites.apply("suite.json")
    return workspace


def run(workspace, **options):
    """One trial at a time, so that the first case's traces are those to which the others refer."""
    return workspace.runs.start("s", RunOptions(concurrency=1, **options)).run


def details(workspace, run):
    return [workspace.trials.get(run, trial.key) for trial in workspace.trials.list(run)]


def exchanges(detail):
    """As text, so that the order of keys and the types of numbers count."""
    return json.dumps([detail.trace, *(check.trace for check in detail.checks)], ensure_ascii=False)


def shown(workspace, run):
    return {detail.trial.case: exchanges(detail) for detail in details(workspace, run)}


def requests_in(text):
    return [call["request"] for trace in json.loads(text) for call in trace.get("calls", ())]


def trace_bytes(workspace, run):
    query = """select total(length(trace)) from events
        where json_extract(permanent, '$.run') = (select id from runs where number = ?)"""
    return sql(workspace, query, run)[0][0]


class TraceHistory:
    """Takes seeded random steps, and checks after each that every trace which wasn't erased reads as it was sent."""

    def __init__(self, folder, server, seed):
        self.workspace, self._server = project(folder, server), server
        self._random = random.Random(seed)
        self._first_read, self._erased_texts, self._pruned, self._redacted = {}, {}, set(), False
        self.compared = 0
        run(self.workspace)

    def step(self):
        steps = [self.start, self.reuse, self.reuse, self.reuse, self.rescore, self.edit, self.copy_case, self.undo]
        steps += [self.prune, self.prune, self.delete, self.redact, self.redact_text, self.redact_text]
        try:
            self._pick(steps)()
        except Refused as error:
            assert "damaged" not in str(error)
        self._check()

    def _check(self):
        assert self.workspace.verify().problem is None
        sent = {self._restored(json.dumps(request.body, ensure_ascii=False)) for request in self._server.requests}
        for number in [each.run for each in self.workspace.runs.list()]:
            for detail in details(self.workspace, number):
                text = self._restored(exchanges(detail))
                assert sent.issuperset(json.dumps(request, ensure_ascii=False) for request in requests_in(text))
                first = self._first_read.setdefault((number, detail.trial.case), text)
                if text == first:
                    self.compared += bool(requests_in(text))
                else:
                    assert not requests_in(text)
                    assert number in self._pruned or (self._redacted and detail.trial.erased == "redacted")

    def _restored(self, text):
        for marker, erased in self._erased_texts.items():
            text = text.replace(marker, erased)
        return text

    def _pick(self, choices):
        if not (choices := list(choices)):
            raise Refused("There is nothing to choose from.")
        return self._random.choice(choices)

    def _run(self):
        return self._pick(each.run for each in self.workspace.runs.list())

    def _case(self):
        return self._pick(self.workspace.cases.list("s"))

    def start(self):
        run(self.workspace)

    def reuse(self):
        run(self.workspace, reuse=True)

    def rescore(self):
        self.workspace.runs.rescore(self._run())

    def edit(self):
        case = self._case()
        self.workspace.cases.edit("s", case.name, {"context": prose(self._random.random(), 5) + case.values["context"]})

    def copy_case(self):
        self.workspace.cases.add("s", f"copy {self._random.random()}", self._case().values)

    def undo(self):
        self.workspace.history.undo()

    def prune(self):
        self._pruned |= set(self.workspace.runs.prune(self._run(), outputs=self._pick([False, True])).runs)

    def delete(self):
        self.workspace.runs.delete(self._run())

    def redact(self):
        case = self._case()
        left = self.workspace.cases.redact("s", case.name).also_in
        self._redacted = True
        assert left or case.values["context"][:8].encode() not in stored_bytes(self.workspace.root)

    def redact_text(self):
        context = self._case().values["context"]
        words = [word for word in context.split() if word.isascii() and word.isalpha()]
        text = self._pick([f"Context: {context[:8]}", self._pick(words), JUDGES_PHRASE])
        if "$" in text or "[" in text:
            raise Refused("A marker is not erased again.")
        if (done := self.workspace.history.redact_text(text)).operation:
            self._erased_texts = self._erased_texts | {done.marker: text}
        assert text.encode() not in stored_bytes(self.workspace.root)
        for each in self.workspace.runs.list():
            assert not [case for case, trace in shown(self.workspace, each.run).items() if text in trace]

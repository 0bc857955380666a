"""Seeded suite files in many styles of YAML and JSON, and random edits of the suites that they describe."""

import io
import json
import re
import textwrap

from ruamel.yaml import YAML

from evaltrail.engine import (
    ColumnSpec,
    ConnectionSpec,
    EvaluatorSpec,
    GateSpec,
    JudgeSpec,
    Refused,
    TargetSpec,
    Workspace,
)

LONG = "A long text that some styles fold over several lines, because it doesn't fit on one. " * 2 + "The end."
TEXTS = [
    *(
        "hello",
        "Where is my order?",
        "30 days",
        "1.50",
        "007",
        "true",
        "no",
        "null",
        "2026-01-05",
        " padded ",
        "- dash",
    ),
    *("a: b", "x #y", "it's", 'say "hi"', "[1, 2]", "{{x}}", "*star", "&and", "日本語 😀", "tab\there", "back\\slash"),
    *("two\nlines", "ends\nin one\n", "ends in two\n\n", "\n  indented\n# no comment", "odd\u2028\x85\r", "", LONG),
]


def suite_data(rng):
    def case(number):
        values = {"question": f"{rng.choice(TEXTS)} {number}", "expected": rng.choice(TEXTS), "size": number}
        values |= rng.choice([{}, {"tags": ["a", "b c"]}, {"extra": {"k": [1, None], "j": "7"}}])
        checks = [{"keywords": ["refund", "30 days"]}, {"kind": "regex_match", "options": {"pattern": "^a"}}]
        more = rng.choice([{}, {}, {"must_pass": True}, {"checks": checks}])
        return ({"name": f"case {number}"} if rng.random() < 0.8 else {}) | {"values": values} | more

    params, inputs = {"temperature": 0, "stop": ["x"]}, {"expected": "case.expected"}
    chat = {"connection": "local", "model": "small", "prompt": "Answer: {question}", "params": params}
    columns = {"question": "string", "expected": "string", "tags": "list[string]", "extra": "json"}
    return {
        "name": "s",
        **rng.choice([{"columns": columns}, {"columns": columns | {"size": "integer"}}]),
        "connections": [{"name": "local", "base_url": "http://127.0.0.1:9/v1"}],
        "targets": [
            {"name": "one", "kind": "chat", "options": chat | {"system": rng.choice([LONG, "Be\nbrief.\n"])}},
            {"name": "two", "kind": "chat", "options": chat | {"model": "large"}},
            {"name": "saved", "kind": "recorded", "inputs": {"output": "case.question"}},
        ],
        "evaluators": [
            {"name": "same", "kind": "string_match", "inputs": inputs, "targets": ["one", "two"]},
            {"name": "close", "kind": "levenshtein", "inputs": inputs, "objectives": {"distance": {"at_most": 2}}},
        ],
        "cases": [case(number) for number in range(rng.randint(2, 5))],
        **rng.choice([{}, {"gate": {"min_pass_rate": 0.9, "metrics": {"close.distance": {"at_most": 1.5}}}}]),
    }


def styled(rng, data):
    """Return a file's name and text. Its style is random, and every comment in it is unique."""
    sort = rng.choice(["json", "ruamel", "by hand", "by hand", "by hand"])
    if sort == "json":
        text = json.dumps(data, indent=rng.choice([None, 2, 4, "\t"]), ensure_ascii=False).replace("\u2028\x85", "")
    elif sort == "ruamel":  # It wraps long lines, and writes anchors for the maps that the data shares.
        yaml, out = YAML(typ="safe", pure=True), io.StringIO()
        yaml.default_flow_style, yaml.width = rng.choice([None, False, True]), rng.choice([40, 80])
        yaml.explicit_start = yaml.explicit_end = rng.random() < 0.3
        yaml.dump(data, out)
        text = out.getvalue()
    else:
        text = _Writer(rng).document(data)
    text = text.rstrip("\n") if rng.random() < 0.2 else text
    text = rng.choice(["", "", "\ufeff"]) + text.replace("\n", rng.choice(["\n", "\n", "\r\n"]))
    return "suite.json" if sort == "json" else "suite.yaml", text


class _Writer:
    def __init__(self, rng):
        self.rng, self.notes, self.anchors = rng, 0, {}
        self.step = rng.choice([2, 2, 3, 4])
        self.offset, self.flow = rng.choice([0, self.step]), rng.choice([0, 0.3, 0.7])

    def document(self, data):
        return f"# header\n{self.rng.choice(['', '---' + chr(10)])}{self.block(data, '').lstrip(chr(10))}\n# footer\n"

    def note(self, prefix, chance=0.2):
        self.notes += 1
        return f"{prefix}# note {self.notes}." if self.rng.random() < chance else ""

    def block(self, value, indent):
        lines = ""
        for key, item in value.items() if isinstance(value, dict) else ((None, each) for each in value):
            lines += "\n" * (len(indent) <= self.offset and self.rng.random() < 0.3) + self.note(f"\n{indent}", 0.1)
            lines += f"\n{indent}{'-' if key is None else key + ':'}{self.value(item, indent, key)}"
        return lines

    def value(self, value, indent, key):
        rng, inner, anchor = self.rng, indent + " " * self.step, ""
        if key in ("params", "inputs"):
            if name := self.anchors.get(id(value)):
                return rng.choice([f" *{name}", f" {{<<: *{name}}}", f"\n{inner}<<: *{name}"])
            anchor = f" &{self.anchors.setdefault(id(value), f'a{len(self.anchors)}')}"
        if isinstance(value, str) and value[:1].isalpha() and value.replace("\n", "").isprintable():
            if value == LONG:
                wrapped = f"\n{inner}".join(textwrap.wrap(value, 40))
                return rng.choice([f" >-\n{inner}{wrapped}", f" {wrapped}", f' "{wrapped}"'])
            if "\n" in value and not value.endswith("\n\n"):
                lines = "".join(f"\n{inner}{line}" for line in value.splitlines())
                return f" |{'' if value.endswith(chr(10)) else '-'}{self.note(' ')}{lines}"
        if not isinstance(value, dict | list) or rng.random() < self.flow * (0.2 if not indent else 1):
            return anchor + rng.choice([" ", " ", "   "]) + self.inline(value, inner) + self.note("  ")
        if key is None and rng.random() < 0.9:
            return " " + self.block(value, indent + "  ").lstrip()
        return (
            anchor
            + self.note(" ")
            + self.block(value, indent + " " * self.offset if isinstance(value, list) and key else inner)
        )

    def inline(self, value, indent):
        rng = self.rng
        if isinstance(value, dict | list):
            is_map, inner = isinstance(value, dict), f"{indent}  "
            items = [f"{key}: {self.inline(value[key], inner)}" if is_map else self.inline(key, inner) for key in value]
            opening, closing = "{}" if is_map else "[]"
            if rng.random() < 0.15:
                return opening + "".join(f"\n{inner}{item},{self.note(' ')}" for item in items) + f"\n{indent}{closing}"
            padding = rng.choice(["", "", " "])
            return opening + padding + ", ".join(items) + padding + closing
        if isinstance(value, str) and re.fullmatch(r"(?!true|null)[a-z][\w .]*\w", value) and rng.random() < 0.7:
            return value
        if isinstance(value, str) and value.isprintable() and rng.random() < 0.5:
            return "'" + value.replace("'", "''") + "'"
        return json.dumps(value, ensure_ascii=not str(value).isprintable() and "😀" not in str(value))


def random_edit(rng, workspace):
    """Make one edit through the API, and return its summary, or None if it was refused or changed nothing."""
    suite = workspace.suites.list()[0]
    name, text, fresh = suite.name, rng.choice(TEXTS), f"new {rng.randrange(10**6)}"
    columns, targets, evaluators = workspace.columns, workspace.targets, workspace.evaluators
    target, evaluator, column = (
        rng.choice(each or [None]) for each in (suite.targets, suite.evaluators, suite.columns)
    )
    case = rng.choice(workspace.cases.page(name, 0, 50) or [None])
    question = suite.columns[0].name

    def change(parts, spec, **changes):
        return parts.edit(name, spec.name, spec.changed(**changes))

    def option(key, value):
        return change(targets, target, options={**target.options, key: value})

    edits = [
        lambda: option("model", text),
        lambda: option("system", rng.choice([text, None, LONG.replace("fold", "wrap and fold", 1)])),
        lambda: option("params", rng.choice([{"temperature": 0.5, "stop": ["x"]}, {"stop": ["y", "x"]}, None])),
        lambda: change(targets, target, name=fresh),
        lambda: change(evaluators, evaluator, name=fresh),
        lambda: change(evaluators, evaluator, inputs={"expected": f"case.{question}"}),
        lambda: change(workspace.connections, suite.connections[0], name=fresh, headers={"X-A": "b"}),
        lambda: change(columns, column, name=fresh.replace(" ", "_")),
        lambda: change(columns, column, type=rng.choice(["string", "float", "json"])),
        lambda: columns.add(name, ColumnSpec(name=fresh.replace(" ", "_"), type=rng.choice(["string", "date"]))),
        lambda: columns.move(name, column.name, 1),
        lambda: columns.remove(name, column.name),
        lambda: targets.move(name, target.name, rng.randint(1, 3)),
        lambda: targets.remove(name, target.name),
        lambda: targets.add(name, TargetSpec(name=fresh, kind="chat", options={"model": "m", "prompt": text})),
        lambda: evaluators.move(name, evaluator.name, 1),
        lambda: evaluators.remove(name, evaluator.name),
        lambda: evaluators.add(name, EvaluatorSpec(name=fresh, kind="keywords", options={"keywords": [text]})),
        lambda: workspace.connections.add(name, ConnectionSpec(name=fresh, api_key_env="OTHER_KEY")),
        lambda: workspace.suites.set_gate(name, GateSpec(min_pass_rate=rng.choice([None, 0.5]))),
        lambda: workspace.suites.set_judge(name, JudgeSpec(model=text or None)),
        lambda: workspace.suites.rename(name, fresh),
        lambda: workspace.cases.add(name, rng.choice([None, fresh]), {question: text, column.name: "2026-01-05"}),
        lambda: workspace.cases.duplicate(name, case.name),
        lambda: workspace.cases.remove(name, case.name),
        lambda: workspace.cases.edit(name, case.name, new_name=fresh),
        lambda: workspace.cases.edit(name, case.name, must_pass=not case.must_pass),
        lambda: workspace.cases.edit(name, case.name, checks=[*case.checks[1:], {"keywords": [text]}]),
        lambda: workspace.cases.edit(name, case.name, {column.name: rng.choice([None, ["a", text], {"j": 1, "k": 2}])}),
        *[lambda: workspace.cases.edit(name, case.name, {column.name: text})] * 3,
    ]
    try:
        edit = rng.choice(edits)() if target and evaluator and case else None
    except Refused:
        return None
    return edit.summary if edit and edit.changed else None


def check_save(rng, folder, rounds):
    """Edit and save a random file `rounds` times, asserting the laws of saving. Return the number of real saves."""
    name, text = styled(rng, suite_data(rng))
    (file := folder / name).write_bytes(text.encode())
    saves = 0
    with Workspace(folder, search=False) as workspace:
        workspace.suites.apply(name)
        for _ in range(rounds):
            edits = [random_edit(rng, workspace) for _ in range(rng.choice([1, 1, 4]))]
            suite, before = workspace.suites.list()[0].name, file.read_bytes().decode()
            status, saved = workspace.suites.file_status(suite), workspace.suites.save(suite)
            assert (status.has_changed, status.has_edits) == (False, saved.changed), edits
            saves += saved.changed
            _assert_only_the_change(before, file.read_bytes().decode())
            applied = workspace.suites.apply(name)
            assert not applied.changed and not any("Kept" in warning for warning in applied.warnings), edits
        workspace.suites.export(suite, "edited.json")
    (fresh := folder / "fresh").mkdir()
    (fresh / name).write_bytes(file.read_bytes())
    with Workspace(fresh, search=False) as checkout:
        checkout.suites.apply(name)
        checkout.suites.export(suite, "edited.json")
    assert json.loads((fresh / "edited.json").read_text()) == json.loads((folder / "edited.json").read_text())
    return saves


def _assert_only_the_change(before, after):
    """Assert that every map, list and scalar that has the same place and data as before has the same text too."""
    assert after.startswith("\ufeff") == before.startswith("\ufeff")
    assert ("\r\n" in after) == ("\r\n" in before) and not ("\r\n" in after and re.search(r"(?<!\r)\n", after))
    assert all((comment in after) == (comment in before) for comment in ("# header", "# footer"))
    old, new = (dict(_sources(text.removeprefix("\ufeff"))) for text in (before, after))
    for place in old.keys() & new.keys():
        assert old[place] == new[place], place


def _sources(text):
    """Yield the source text of each node, by its place and data. A named item's place is its name."""

    def visit(node, place):
        if isinstance(node.value, str):
            data, children = node.value, []
        elif node.id == "mapping":
            children = [(key.value, value) for key, value in node.value]
        else:
            names = [
                item.id == "mapping" and {key.value: value for key, value in item.value}.get("name")
                for item in node.value
            ]
            children = [(name.value if name else None, item) for name, item in zip(names, node.value, strict=True)]
        if not isinstance(node.value, str):
            data = tuple((key, visit(child, place and key and (*place, key))) for key, child in children)
        last = node
        while not isinstance(last.value, str) and not last.flow_style:  # A block's own end is at the next token.
            last = last.value[-1][1] if last.id == "mapping" else last.value[-1]
        source = text[node.start_mark.index : last.end_mark.index].rstrip()
        # What an anchor holds may be written out again where it changes, and a number and its text have the same value.
        if place and not re.search(r"[&*](a|id)\d", source) and not {"params", "inputs"} & {*place}:
            found.append(((place, data, not isinstance(node.value, str) or bool(node.style)), source))
        return data, not isinstance(node.value, str) or bool(node.style)

    found = []
    visit(YAML(typ="safe", pure=True).compose(text), ("",))
    return found

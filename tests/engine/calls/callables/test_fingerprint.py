"""A callable's fingerprint changes with whatever can change its result, and says when that can't be seen."""

import importlib
import re
import sys
from unittest import mock

import pytest

from evaltrail.domain.results.fingerprints import code_difference
from evaltrail.engine.calls.callables.host import Host


def fingerprint_of(function, root):
    host = Host(root)
    return host.callables[host.add(function, "f")].fingerprint


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Return a function that writes modules and imports `app` afresh."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def forget():
        for name in ("app", "config"):
            sys.modules.pop(name, None)

    def load(app, config=""):
        forget()
        (tmp_path / "app.py").write_text(app)
        (tmp_path / "config.py").write_text(config)
        importlib.invalidate_caches()
        return importlib.import_module("app")

    yield load
    forget()


# Each is run with @ replaced by 1, by 1 again and by 2.
SEEN = {
    "its body": ("def f(x): return x + @", "code"),
    "a helper": ("def g(): return @\ndef f(x): return [g() for _ in x]", "code"),
    "a lambda among others on its line": ("g, f, h = lambda x: x, lambda x: x + @, lambda x: -x", "code"),
    "a lambda in a lambda": ("f = (lambda: (lambda x: 1, lambda x: 2))()[@ - 1]", "code"),
    "a function without a file": ("exec('def f(x): return x + @')", "code"),
    "a method": ("class B:\n def ask(self, x): return @\nb = B()\nf = lambda x: b.ask(x)", "code"),
    "an inherited method": ("class A:\n def g(self): return @\nclass B(A):\n def __call__(s, x): ...\nf = B()", "code"),
    "a property": ("class B:\n @property\n def p(self): return 1\nf = lambda x: B().p + @", "code"),
    "a decorated function": (
        "import functools\ndef d(g):\n return functools.wraps(g)(lambda x: g(x))\nf = d(lambda x: @)",
        "code",
    ),
    "a global": ("N = @\ndef f(x): return N", "values"),
    "a closure": ("def make(n): return lambda x: n\nf = make(@)", "values"),
    "a default": ("n = @\ndef f(x, *, n=n): return n", "values"),
    "a nested value": ("N = {'a': [(0, {@, 'b'})]}\ndef f(x): return N", "values"),
    "a value's type": ("N = (1, True)[@ - 1]\ndef f(x): return N", "values"),
    "a long pattern": ("import re\nP = re.compile('a' * 300 + '@')\ndef f(x): return P.search(x)", "values"),
    "partial": ("import functools\nf = functools.partial(lambda x, n: n, n=@)", "values"),
    "an attribute": ("class B:\n def ask(self, x): return self.n\nb = B()\nb.n = @\nf = b.ask", "values"),
    "a slot": ("class B:\n __slots__ = ('n',)\nb = B()\nb.n = @\nf = lambda x: b.n", "values"),
    "a class's constant": ("class B:\n N = @\nf = lambda x: B.N", "values"),
    "an enum": ("import enum\nclass E(enum.Enum):\n A = @\nf = lambda x: E.A.value", "values"),
    "a named tuple": ("import typing\nclass T(typing.NamedTuple):\n n: int = @\nf = lambda x: T().n", "values"),
    "a dataclass that an argument becomes": (
        "import dataclasses as d\nclass C:\n n: list[int] | int = d.field(default=@)\nC = d.dataclass(C)\n"
        "def f(x: C): ...",
        "values",
    ),
    "a pydantic field": ("import pydantic as p\nclass M(p.BaseModel):\n n: int = @\nf = lambda x: M().n", "values"),
    "a pydantic object": (
        "import pydantic as p\nclass M(p.BaseModel):\n n: int\nm = M(n=@)\nf = lambda x: m",
        "values",
    ),
    "a context variable": ("import contextvars as c\nv = c.ContextVar('v')\nv.set(@)\nf = lambda x: v.get()", "values"),
    "a value that holds itself": ("N = [@]\nN.append(N)\nf = lambda x: N", "values"),
    "a constant in an annotation": (
        "import typing as t\nN = @\ndef tool(x: t.Annotated[str, N]): ...\nf = lambda x: tool",
        "values",
    ),
    "a typed dict": (
        "import typing as t\nclass A(t.TypedDict):\n n: t.Literal[@]\nclass B(t.TypedDict):\n a: A\nf = lambda x: B",
        "values",
    ),
    "an array": ("import numpy as n\nV = n.zeros(5000), n.float64(1)\nV[0][2500] = @\nf = lambda x: V", "values"),
    "an array of objects": ("import numpy as n\nV = n.array([{'a': @}])\nf = lambda x: V", "values"),
    "pandas.isna": ("import pandas as pd\nf = lambda x: pd.isna(x) or pd.notna(@)", "code"),
    "an empty cache": ("import functools\nN = @\ng = functools.cache(lambda: N)\nf = lambda x: g()", "values"),
    "a cache of what depends on arguments alone": (
        "import functools, re\ng = functools.cache(lambda x: re.escape(str(x + @)))\ng(id(g))\nf = lambda x: g(x)",
        "code",
    ),
    "pauses, timers and fixed dates": (
        "import datetime as d, time\nf = lambda x: (time.sleep(@), time.perf_counter(), d.date.fromisoformat(x))",
        "code",
    ),
    "an attribute that is named like the clock": ("class B:\n today = @\nf = lambda x: B.today", "values"),
    "a logger and pure libraries": (
        "import json, logging, math\nfrom rapidfuzz import fuzz\nlog = logging.getLogger('a')\nN = @\n"
        "def f(x):\n import re\n log.info(json.dumps(x))\n return fuzz.ratio(x, str.upper(x)) + math.sqrt(N)",
        "values",
    ),
}


@pytest.mark.parametrize(("source", "difference"), SEEN.values(), ids=SEEN)
def test_what_can_be_seen_is_in_the_fingerprint(load, tmp_path, source, difference):
    def version(number):
        return fingerprint_of(load(source.replace("@p", "#p").replace("@", number).replace("#p", "@p")).f, tmp_path)

    first, again, other = map(version, "112")
    assert first.unseen is None
    assert first == again
    assert code_difference(first.text, other.text) == difference


UNSEEN = {
    "db": "import sqlite3\ndb = sqlite3.connect(':memory:')\ndb.close()\nf = lambda x: db.execute(x)",
    "bot.lock": "import threading\nclass B: ...\nbot = B()\nbot.lock = threading.Lock()\nf = lambda x: bot",
    "ask": "from unittest import mock\nask = mock.Mock()\nf = lambda x: ask(x)",
    "os.environ": "import os\nf = lambda x: os.environ['MODEL']",
    "os.getenv": "import os\nf = lambda x: os.getenv('MODEL')",
    "open": "f = lambda x: open('prompt.txt').read()",
    "PROMPT": "import pathlib\nPROMPT = pathlib.Path('prompt.txt')\nf = lambda x: PROMPT.read_text()",
    "random.random": "import random\nf = lambda x: random.random()",
    "cached": "import functools\nN = 1\ncached = functools.cache(lambda: N)\ncached()\nf = lambda x: cached()",
    "today": "import datetime\nf = lambda x: datetime.date.today()",
    "now": "from datetime import datetime\nclock = datetime.now\nf = lambda x: clock()",
    "utcnow": "def f(x):\n from datetime import datetime\n return datetime.utcnow()",
    "time.time": "import time\nf = lambda x: time.time()",
    "strftime": "from time import strftime\nf = lambda x: strftime('%A')",
    "__subclasses__": "class Tool: ...\nf = lambda x: Tool.__subclasses__()",
    "__annotations__": "def g(): ...\nf = lambda x: getattr(g, '__annotations__')",
    "__doc__": "class Tool: ...\nf = lambda x: Tool.__doc__",
    "typing.get_type_hints": "import typing\nf = lambda x: typing.get_type_hints(f)",
    "import numpy": "def f(x):\n import numpy\n return numpy.random.rand()",
    "globals": "f = lambda x: globals()['N']",
    "jinja2.Template": "import jinja2\nf = lambda x: jinja2.Template(x)",
    "import config": "def f(x):\n import config",
    "big": "big = [[] for _ in range(200_001)]\nf = lambda x: big",
}


@pytest.mark.parametrize(("name", "source"), UNSEEN.items(), ids=UNSEEN)
def test_a_callable_with_unseen_state_equals_not_even_itself(load, tmp_path, name, source):
    function = load(source).f
    first = fingerprint_of(function, tmp_path)
    assert first.unseen == name
    assert name == "big" or code_difference(first.text, fingerprint_of(function, tmp_path).text) == "unseen"


def test_only_what_is_used_counts_and_not_its_layout(load, tmp_path):
    first = fingerprint_of(load("import config\ndef f(x): return config.N", "N = 1\nOTHER = object").f, tmp_path)
    moved = "import config\n\ndef unused(): ...\n\ndef f(x):\n    # Why.\n    return (config.N)"
    assert fingerprint_of(load(moved, "N = 1\nOTHER = open").f, tmp_path) == first
    assert first.files == ["app.py", "config.py"]
    assert fingerprint_of(load(moved, "N = 2").f, tmp_path).text != first.text


BRANCHING = """
def f(x):
    try:
        return [re.escape(each) for each in x if re.search("a", each, flags=1)]
    except TypeError:
        return None
"""


def test_the_compiled_hash_needs_no_source_and_still_tells_code_apart(load, tmp_path):
    def without_source(source):
        exec(source, names := {"re": re})  # As a notebook does, this compiles it apart from its imports.
        return fingerprint_of(names["f"], tmp_path).compiled

    from_file = fingerprint_of(load("import re" + BRANCHING).f, tmp_path).compiled
    assert without_source(BRANCHING) == from_file
    for old, new in (("if re", "if not re"), ("flags", "pos"), ("escape", "compile"), ("def", "async def")):
        assert without_source(BRANCHING.replace(old, new)) != from_file


def test_a_file_that_was_edited_after_its_import_does_not_pass_for_the_running_code(load, tmp_path):
    running = load("def f(x): return 1").f
    edited = load("def f(x): return 22").f
    assert fingerprint_of(running, tmp_path).text != fingerprint_of(edited, tmp_path).text


def test_a_patch_that_is_active_counts(load, tmp_path):
    app = load("import config, json\ndef f(x): return json.loads(config.ask(x))", "def ask(x): return x")
    before = fingerprint_of(app.f, tmp_path)
    with mock.patch("config.ask", lambda x: "1"):
        assert code_difference(before.text, fingerprint_of(app.f, tmp_path).text) == "code"
    with mock.patch("json.loads"):
        assert fingerprint_of(app.f, tmp_path).unseen == "json.loads"
    assert fingerprint_of(app.f, tmp_path) == before

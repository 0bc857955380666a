"""Which edits change the digest of a function's definitions. In a source, `«old|new»` marks an edit."""

import asyncio
import re
import textwrap

import pytest

from evaltrail.domain.results.fingerprints import join_digests, same_code
from support.targets import services, write

_EDIT = re.compile("«(.*?)\\|(.*?)»", re.DOTALL)


def open_pools(*projects):
    async def open_pool(folder, function):
        async with services(folder) as run_services:
            pool = await run_services.pool(function, None)
            return pool, (await pool.call({})).value

    async def open_all():
        return await asyncio.gather(*(open_pool(*each) for each in projects))

    return asyncio.run(open_all())


def before_and_after(tmp_path, source, function="app.py:check"):
    """The pool and the function's result on each side of the edit. A line `# file.py` begins another file."""
    for side in (1, 2):
        parts = re.split(r"^# (\S+\.py)\n", _EDIT.sub(f"\\{side}", textwrap.dedent(source)), flags=re.MULTILINE)
        write(tmp_path / str(side), dict(zip(["app.py", *parts[1::2]], parts[::2], strict=True)))
    return open_pools((tmp_path / "1", function), (tmp_path / "2", function))


CHANGES = {
    "a helper's constant": "LIMIT = «1|3»\ndef near(): return LIMIT\ndef check(): return near()",
    "a default argument": "LIMIT = «1|3»\ndef check(LIMIT=LIMIT): return LIMIT",
    "a decorator": "def wrap(f): return lambda: f() + «1|3»\n@wrap\ndef check(): return 0",
    "a base class": "class A: n = «1|3»\nclass B(A): pass\ndef check(): return B.n",
    "a class attribute named like a constant": "n = «1|3»\nclass A: n = n\ndef check(): return A.n",
    "a name that is local elsewhere": "n = «1|3»\ndef check(): return [n for n in [0]], n",
    "a partial": "from functools import partial\ndef near(n): return n\ncheck = partial(near, «1|3»)",
    "a shadowed builtin": "«|def abs(n): return 0»\ndef check(): return abs(1)",
    "an imported name": "from lib import N as M\ndef check(): return M\n# lib.py\nN = «1|3»",
    "the module imported": "import «a|b» as lib\ndef check(): return lib.N\n# a.py\nN = 1\n# b.py\nN = 3",
    "a namespace package": "import ns.lib\ndef check(): return ns.lib.N\n# ns/lib.py\nN = «1|3»",
    "a re-export": "import p\ndef check(): return p.N\n# p/__init__.py\nfrom .lib import *\n# p/lib.py\nN = «1|3»",
    "what a star exports": "N = 1\nfrom a import *\ndef check(): return N\n# a.py\nN = 3\n__all__ = [«|'N'»]",
    "an import in a function": "def check():\n  from lib import N\n  return N\n# lib.py\nN = «1|3»",
    "a global import": "def load():\n  global a\n  import a\ndef check(): return load() or a.N\n# a.py\nN = «1|3»",
    "an item": "L = {}\nL['x'] = «1|3»\ndef check(): return L",
    "a method call": "L = [1, 2]\nlast = L.pop(«0|1»)\ndef check(): return L",
    "a list that is frozen later": "L = []\nL.append(«1|3»)\nL = tuple(L)\ndef check(): return L",
    "an alias": "L = []\nalias = {'l': L}\nalias['l'].append(«1|3»)\ndef check(): return L",
    "names bound together": "a = b = []\nb.append(«1|3»)\ndef check(): return a",
    "an inner item": "L = {'a': []}\ninner = L.get('a')\ninner.append(«1|3»)\ndef check(): return L",
    "a loop over items": "L = [{}]\nfor each in L: each['n'] = «1|3»\ndef check(): return L",
    "a returned object": "L = {}\ndef get(): return L\nget()['n'] = «1|3»\ndef check(): return L",
    "an argument": "L = []\ndef fill(to): to.append(«1|3»)\n_ = fill(L)\ndef check(): return L",
    "a global": "N = 0\ndef put(n):\n  global N\n  N = n\ndef go(): put(«1|3»)\ngo()\ndef check(): return N",
    "a constructor": "L = []\nclass Bot:\n  def __init__(s, n): L.append(n)\nbot = Bot(«1|3»)\ndef check(): return L",
    "a class method": "class A:\n  @classmethod\n  def put(c, n): c.n = n\nA.put(«1|3»)\ndef check(): return A.n",
    "a closure": "def f():\n  s = []\n  return s.append, s.copy\nadd, get = f()\nadd(«1|3»)\ncheck = lambda: get()",
    "a mutable default": "def seen(n, s=[]): return s.append(n) or s\nseen(«1|3»)\ndef check(): return seen(0)",
    "a function's attribute": "def check(): return check.n\ncheck.n = «1|3»",
    "a block": "N = 0\ntry:\n  import missing\nexcept ImportError:\n  N = «1|3»\ndef check(): return N",
    "the else of main": "if __name__ == '__main__': N = 0\nelse: N = «1|3»\ndef check(): return N",
    "a walrus": "[N := n for n in [«1|3»]]\ndef check(): return N",
    "the order of bindings": "N = 1\n«M = N\nN = 3|N = 3\nM = N»\ndef check(): return M",
    "a registered function": "R = []\ndef rule(f): R.append(f)\n@rule\ndef a(): return «1|3»\ncheck = lambda: R[0]()",
    "a function that its decorator runs": "L = []\ndef now(f): f()\n@now\ndef a(): L.append(«1|3»)\ncheck = lambda: L",
    "a subclass": "class A: pass\nclass B(A): n = «1|3»\ndef check(): return A.__subclasses__()[0].n",
    "a change to subclasses": "class A: pass\nclass B(A): pass\nfor c in A.__subclasses__(): c.n = «1|3»\n"
    "def check(): return B.n",
    "single dispatch": """
        from functools import singledispatch
        @singledispatch
        def size(x): return 0
        @size.register(int)
        def _(x): return «1|3»
        def check(): return size(1)
    """,
    "another module's name": "import a, b\ndef check(): return a.N\n# a.py\nN = 0\n# b.py\nimport a\na.N = «1|3»",
    "setattr": "import a\nsetattr(a, 'N', «1|3»)\ndef check(): return a.N\n# a.py\nN = 0",
    "an imported list": "import a\nfrom a import L\nL += [«1|3»]\ndef check(): return a.L\n# a.py\nL = []",
    "a late patch": "import a\ndef check():\n  import b\n  return a.N\n# a.py\nN = 0\n# b.py\nimport a\na.N = «1|3»",
    "the order of patches": "import a, «b, c|c, b»\ncheck = lambda: a.N\n# a.py\n# b.py\nimport a\na.N = 1\n"
    "# c.py\nimport a\na.N = 3",
    "the order of seeds": "import random, «b, c|c, b»\ncheck = lambda: random.random()\n"
    "# b.py\nimport random\nrandom.seed(1)\n# c.py\nimport random\nrandom.seed(3)",
    "an import moved past a setting": "import os\n«os.environ['N'] = '1'\nimport a|import a\nos.environ['N'] = '1'»\n"
    "check = lambda: a.N\n# a.py\nimport os\nN = os.getenv('N')",
    "a list put on a class": "class A: pass\nA.words = []\nA.words.append(«1|3»)\ndef check(): return A.words",
    "a loop variable in a lambda": "for n in [0]: check = lambda: n\nn = «1|3»",
    "the environment": "import os\nenv = os.environ\nenv['N'] = '«1|3»'\ndef check(): return os.getenv('N')",
    "a patched builtin": "import builtins\nbuiltins.N = «1|3»\ndef check(): return N",
    "a patched library": "import math\nmath.tau = «1|3»\ndef check(): return math.tau",
    "globals": "N = «1|3»\ndef check(): return globals()['N']",
    "a store through globals": "N = 0\nglobals()['N'] = «1|3»\ndef check(): return N",
    "getattr": "import a\ndef check(): return getattr(a, 'N')\n# a.py\nfrom b import N\n# b.py\nN = «1|3»",
    "a module's __getattr__": "import a\ndef check(): return a.N\n# a.py\ndef __getattr__(name): return «1|3»",
    "eval": "N = «1|3»\ndef check(): return eval('N')",
    "exec": "N = 0\nexec('N = «1|3»')\ndef check(): return N",
    "importlib": "import importlib\ndef check(): return importlib.import_module('a').N\n# a.py\nN = «1|3»",
    "sys.modules": "import sys\nN = «1|3»\ndef check(): return sys.modules[__name__].N",
    "what pickle imports": "import pickle\nN = pickle.loads(b'ca\\nN\\n.')\ncheck = lambda: N\n# a.py\nN = «1|3»",
    "a docstring that is read": "def rule(): '«1|3»'\ndef check(): return rule.__doc__",
    "a module's docstring": "'«1|3»'\ndef check(): return __doc__",
    "a docstring that a package reads": """
        import pydantic
        class Verdict(pydantic.BaseModel): '«1|3»'
        def check(): return Verdict.model_json_schema()
    """,
    "code too deep to analyse": f"def check(): return «1|3»{' + 1' * 1500}",
    "a function from a library": "from platform import «python_version|system» as check",
}


@pytest.mark.parametrize("edit", CHANGES)
def test_an_edit_that_changes_the_result_changes_the_digest(tmp_path, edit):
    (before, old), (after, new) = before_and_after(tmp_path, CHANGES[edit])
    assert old != new
    assert before.definitions != after.definitions


@pytest.mark.parametrize("name", ["Rules.check", "rules.check"])
def test_a_method_is_covered_with_its_class_and_its_object(tmp_path, name):
    source = "N = «1|3»\nclass Rules:\n  @staticmethod\n  def check(): return N\nrules = Rules()"
    (before, _), (after, _) = before_and_after(tmp_path / "used", source, f"app.py:{name}")
    assert before.definitions != after.definitions
    (before, _), (after, _) = before_and_after(
        tmp_path / "unused", source.replace("return N", "pass"), f"app.py:{name}"
    )
    assert before.definitions == after.definitions


SHARED_FILE = '''
    """A bot and its evaluator."""
    import json, logging, os, random, re
    from dataclasses import dataclass
    from difflib import SequenceMatcher
    from functools import lru_cache
    from text import *
    import settings
    BOT_IMPORT

    logging.basicConfig(level="ERROR")
    log = logging.getLogger(__name__)
    STOP = {"a", "the"}
    WORD = re.compile(r"\\w+")

    def words(text):
        log.debug(text)
        return [word for word in WORD.findall(squeezed(text)) if word not in STOP]

    @dataclass
    class Reply:
        answer: str

    class Client:
        def __init__(self, model): self.model = model

    client = Client(settings.MODEL)
    WRONG = {"q": BOT_CONSTANT}
    WRONG.update(extra=Reply("none"))
    INDEX = {key: words(key) for key in WRONG}
    random.seed(BOT_CONSTANT)
    for key in ("x", "y"):
        WRONG[key] = BOT_CONSTANT
    LIMITS = {}
    for key in ("near", "far"):
        LIMITS[key] = RULE_CONSTANT

    @lru_cache
    def answer(question="q") -> "Reply":
        return Reply(f"{client.model} {WRONG[question]} {INDEX[question]} {random.random()} {BOT_CONSTANT}")

    def check(answer="x", client=None):
        ratio = SequenceMatcher(None, words(Reply(answer).answer), ["x"]).ratio()
        return ratio > LIMITS["near"] + settings.SLACK + RULE_CONSTANT

    if __name__ == "__main__":
        STOP.clear()
        print(check(answer(BOT_CONSTANT)), RULE_CONSTANT)
    # text.py
    def squeezed(text): return " ".join(text.split())
    def shouted(text): return text.upper() * BOT_CONSTANT * RULE_CONSTANT
    # settings.py
    MODEL = BOT_CONSTANT
    SLACK = RULE_CONSTANT
'''


@pytest.mark.parametrize(("edited", "other"), [("answer", "check"), ("check", "answer")])
def test_a_bot_and_an_evaluator_in_one_file_are_edited_apart(tmp_path, edited, other):
    bot, rule, imports = ("«1|3»", "1", "«|import os.path, csv»") if edited == "answer" else ("1", "«1|3»", "")
    source = SHARED_FILE.replace("BOT_CONSTANT", bot).replace("RULE_CONSTANT", rule).replace("BOT_IMPORT", imports)
    (before, _), (after, _) = before_and_after(tmp_path, source, f"app.py:{other}")
    assert before.fingerprint != after.fingerprint
    assert before.definitions == after.definitions
    assert before.definition_files == ["app.py", "settings.py", "text.py"]
    (before, _), (after, _) = before_and_after(tmp_path, source, f"app.py:{edited}")
    assert before.definitions != after.definitions


SAME = {
    "comments and layout": "def check():«|  # why»\n  return «'a'|(\n    \"a\"\n  )»",
    "docstrings": "'«a|b»'\nclass A:\n  '«a|b»'\ndef check():\n  «|'new'»\n  return A.__name__",
    "the order of definitions": "«N = 1\ndef n(): return N|def n(): return N\nN = 1»\ndef check(): return n()",
    "the order of imports": "«import re, a|import a, re»\ndef check(): return re.escape(a.N)\n# a.py\nN = 'n'",
    "another submodule": "import p.a«|, p.b»\ndef check(): return p.a.N\n# p/a.py\nN = 1\n# p/b.py\nN = 3",
    "a client": "import pydantic\nclient = pydantic.TypeAdapter(«int|str»)\ndef check(): return pydantic.VERSION",
    "a reader of shared data": "D = {'a': [1]}\nWRONG = sorted(D)[:«1|3»]\ndef check(): return D",
    "eval in the bot": "def tool(q): return eval(q) + «1|3»\nagent = iter([tool])\ndef check(): return 1",
    "a global that only the bot sets": "N = 0\ndef answer():\n  global N\n  N = «1|3»\ndef check(): return N",
    "an unused broken module": "def answer(): import a\ndef check(): return 1\n# a.py\n«(|((»",
}


@pytest.mark.parametrize("edit", SAME)
def test_an_edit_to_what_the_function_does_not_use_keeps_the_digest(tmp_path, edit):
    (before, _), (after, _) = before_and_after(tmp_path, SAME[edit])
    assert before.fingerprint != after.fingerprint
    assert before.definitions == after.definitions


def test_the_digest_is_the_same_under_every_python_and_release(tmp_path):
    """Logs hold these digests, so a change to how they are made turns every Python evaluator into a new rule."""
    source = "from a import N\ndef check(x: int = 1, *, y=None):\n  return f'{x:>{N}}é', {**{}, 1: y}, [x][::1]"
    write(tmp_path, {"rules/z.py": source, "rules/a.py": "N = 2"})
    ((pool, _),) = open_pools((tmp_path, "rules/z.py:check"))
    assert (pool.definitions, pool.definition_files) == ("a6a73a290bf0807e", ["rules/z.py", "rules/a.py"])


def test_a_function_outside_the_project_has_the_digest_of_its_file(tmp_path):
    ((pool, _),) = open_pools((tmp_path, "platform:system"))
    assert (pool.definitions, pool.definition_files) == (pool.fingerprint[:16], [])


def test_code_is_the_same_if_its_files_or_its_definitions_are():
    assert same_code(join_digests("f", None), join_digests("f", "d")) and same_code(
        join_digests("f", "d"), join_digests("g", "d")
    )
    assert not same_code(join_digests("f", None), join_digests("g", None))
    assert not same_code(join_digests("f", "d"), join_digests("g", None))
    assert not same_code(join_digests("f", "d"), join_digests("g", "e"))

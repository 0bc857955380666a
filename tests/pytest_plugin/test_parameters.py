"""How parameters that aren't data are stored."""

import pytest

from support.pytest_project import PytestProject

ROWS = """
import dataclasses, logging, os, pathlib, random, types, unittest.mock
import pytest

pytestmark = pytest.mark.evaltrail("s")

class Plain:
    def __init__(self, **attributes):
        vars(self).update(attributes)

    shown = property(lambda self: self._shown)

class Slotted:
    __slots__ = ("a", "unset")

    def __init__(self, a):
        self.a = a

@dataclasses.dataclass
class Holder:
    held: object

MOCK = unittest.mock.MagicMock()
cycle = Plain()
cycle.others = [cycle]
tangle = [Plain() for _ in range(30)]
for each in tangle:
    each.others = tangle[:]

VALUES = {
    "private": Plain(_shown=1, _session=random.random()),
    "nested": {"rows": [Holder({Slotted(2), Slotted(1)}), types.SimpleNamespace(a=pathlib.Path(__file__))]},
    "cycle": cycle,
    "libraries": Plain(mock=MOCK, client=logging.Handler()),
    "secrets": Plain(api_key="in-the-code", headers={"Authorization": "Bearer in-a-header"}, a=os.environ["A_KEY"]),
    "mocks": [MOCK],
    "long": Plain(corpus="x" * 20_000),
    "tangle": tangle[0],
}

@pytest.mark.parametrize("value", VALUES.values(), ids=list(VALUES))
def test_stored(value):
    pass

@pytest.mark.parametrize("rule, same, row", [(lambda: n, logging, Plain(a=1, _n=n)) for n in (1, 2)])
def test_alike(rule, same, row):
    pass
"""


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    with pytest.MonkeyPatch.context() as monkeypatch:
        project = PytestProject(tmp_path_factory.mktemp("parameters"), monkeypatch)
        project.write({"test_it.py": ROWS})
        session = project.pytest(A_KEY="from-the-environment")
        assert session.code == 0, session.text
        return lambda name: project.detail(f"test_stored[{name}]").case.values["value"], session


def test_an_object_is_stored_as_its_public_attributes_at_any_depth(stored):
    value, _ = stored
    assert value("private") == {"class": "Plain", "_shown": 1}
    assert value("nested")["rows"] == [
        {"class": "Holder", "held": [{"class": "Slotted", "a": 1}, {"class": "Slotted", "a": 2}]},
        {"class": "SimpleNamespace", "a": "test_it.py"},
    ]
    assert value("cycle")["others"] == ["<the enclosing Plain>"]


def test_secrets_long_values_and_the_state_of_a_librarys_object_stay_out(stored):
    value, _ = stored
    assert value("libraries") == {"class": "Plain", "client": "<Handler (NOTSET)>", "mock": "<MagicMock>"}
    assert value("mocks") == ["<MagicMock>"]
    secrets = value("secrets")
    assert (secrets["api_key"][:9], secrets["headers"]["Authorization"][:9]) == ("<hidden #", "<hidden #")
    assert secrets["a"] == "[$A_KEY]"
    assert value("long")["corpus"].startswith("<long value #")


def test_the_summary_warns_of_rows_that_cannot_be_told_apart(stored):
    warnings = [line.partition(" has ")[0] for line in stored[1].text.splitlines() if "Warning: The parameter" in line]
    assert [warning.partition("The parameter ")[2] for warning in warnings] == [
        "'value' of test_stored",
        "'rule' of test_alike",
        "'row' of test_alike",
    ]

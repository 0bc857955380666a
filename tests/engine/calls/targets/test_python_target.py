import os
import sys
import venv

import pytest

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.requests import CallFailed
from support.targets import function, opened, write

ECHO = "def answer(question): return question"


async def test_a_parameter_takes_its_mapping_else_its_column_else_its_default(tmp_path):
    source = "def answer(text, /, question, tone='dry', **rest): return [text, question, tone, rest]"
    async with function(tmp_path, source, {"text": "case.data.a", "more": "case.question"}) as call:
        assert (await call("why", {"a": 1})).output == [1, "why", "dry", {"more": "why"}]


@pytest.mark.parametrize(
    ("source", "inputs", "options", "said", "field"),
    [
        (ECHO, {}, {"function": "bots.py:answer"}, "Did you mean 'bot.py'", "options.function"),
        (ECHO, {}, {"function": "bot.py:anser"}, "Did you mean 'answer'", "options.function"),
        (ECHO, {}, {"function": "nowhere:answer"}, "No module named 'nowhere'", "options.function"),
        (ECHO, {}, {"python": "env/bin/python"}, "no interpreter", "options.python"),
        ("answer = 3", {}, {}, "not a function", "options.function"),
        ("\nimport absent", {}, {}, r"No module named 'absent' \(bot.py:2\)", "options.function"),
        ("def answer(:", {}, {}, r"SyntaxError: .* \(bot.py:1\)", "options.function"),
        ("import os; os._exit(4)", {}, {}, "exit code 4 while it was being imported", "options.function"),
        ("def answer(questin): ...", {}, {}, "Nothing feeds.*Did you mean 'question'", "inputs.questin"),
        (ECHO, {"query": "case.question"}, {}, "no parameter of bot.py:answer named 'query'", "inputs.query"),
    ],
)
async def test_what_cannot_work_is_refused_before_any_call(tmp_path, source, inputs, options, said, field):
    with pytest.raises(Refused, match=said) as refusal:
        async with function(tmp_path, source, inputs, options=options):
            pass
    assert refusal.value.field == field


async def test_returned_values_keep_their_meaning(tmp_path):
    source = """
        import dataclasses, datetime, decimal, enum, numpy, pydantic
        class Mood(str, enum.Enum):
            CALM = "calm"
        @dataclasses.dataclass
        class Order:
            due: datetime.date
            tags: set
        class Reply(pydantic.BaseModel):
            at: datetime.datetime
        def answer():
            return [Order(datetime.date(2026, 1, 5), {10, 9}), Reply(at="2026-01-05T09:30:00"), Mood.CALM,
                    numpy.bool_(True), numpy.float32(0.5), numpy.arange(2), numpy.datetime64("2026-01-05", "ns"),
                    decimal.Decimal("1.5"), float("nan"), "a\\ud800", {1: (2**70,)}]
    """
    async with function(tmp_path, source) as call:
        output = (await call()).output
    assert output == [
        {"due": {"$date": "2026-01-05"}, "tags": [9, 10]},
        {"at": {"$timestamp": "2026-01-05T09:30:00"}},
        *("calm", True, 0.5, [0, 1], {"$timestamp": "2026-01-05T00:00:00"}),
        *(1.5, {"$float": "nan"}, "a\ufffd", {"1": [2**70]}),
    ]
    assert output[3] is True


async def test_arguments_arrive_as_their_annotations_ask(tmp_path):
    source = """
        from __future__ import annotations
        import dataclasses, datetime, pydantic
        class Item(pydantic.BaseModel):
            sku: str
        @dataclasses.dataclass
        class Order:
            due: datetime.date
            items: list[Item]
            tags: set[str]
        def answer(data: Order | None, question: OnlyForCheckers):
            return [data.due.year, data.items[0].sku, data.tags == {"a"}]
    """
    async with function(tmp_path, source) as call:
        reply = await call(data={"due": {"$date": "2026-01-05"}, "items": [{"sku": "x"}], "tags": ["a"]})
    assert reply.output == [2026, "x", True]


async def test_an_object_shows_its_properties_and_returns_as_a_reference(tmp_path):
    order = {"$object": "orders", "key": 7, "properties": {"note": "late"}}
    items = {"$objects": "items", "keys": [1, 2]}
    source = "def answer(data): return [data[0]['note'], data[1][1], data]"
    async with function(tmp_path, source) as call:
        assert (await call(data=[order, items])).output == ["late", {"$object": "items", "key": 2}, [order, items]]


async def test_users_modules_neither_shadow_the_workers_nor_are_shadowed(tmp_path):
    names = ("json", "queue", "domain", "cli", "wire", "asyncio", "inspect", "traceback")
    write(tmp_path, {f"{name}.py": f"MINE = {name!r}" for name in names})
    listed = ", ".join(names)
    source = f"import {listed}\ndef answer(question): return [m.MINE for m in ({listed})][int(question):]"
    async with function(tmp_path, source) as call:
        assert (await call("0")).output == list(names)
        with pytest.raises(CallFailed, match=r"ValueError.*bot.py:2"):
            await call("x")


@pytest.mark.parametrize("spec", ["app/bot.py:Bot.answer", "app.bot:Bot.answer", "scripts/json.py:answer"])
async def test_a_function_is_found_in_a_package_or_a_folder_and_runs_in_the_project(tmp_path, spec):
    files = {
        "app/__init__.py": "",
        "app/words.py": "import os; HERE = os.getcwd()",
        "app/bot.py": "from . import words\nclass Bot:\n  @staticmethod\n  def answer(): return words.HERE",
        "scripts/beside.py": "from app.words import HERE",
        "scripts/json.py": "import beside\ndef answer(): return beside.HERE",
    }
    write(tmp_path, files)
    async with opened(tmp_path, "python", {"function": spec}) as call:
        assert (await call()).output == str(tmp_path)


async def test_the_projects_own_environment_is_the_default_interpreter(tmp_path):
    venv.create(tmp_path / ".venv", symlinks=True)
    source = "import sys\ndef answer(): return sys.prefix"
    async with function(tmp_path, source) as call:
        assert (await call()).output == str(tmp_path / ".venv")
    async with function(tmp_path, source, options={"python": sys.executable}) as call:
        assert (await call()).output == sys.prefix
    (tmp_path / ".venv").rename(tmp_path / "env")
    async with function(tmp_path, source, options={"python": "env"}) as call:
        assert (await call()).output == str(tmp_path / "env")
    with pytest.raises(Refused, match="The project has the environment 'env'"):
        async with function(tmp_path, "import absent_package"):
            pass


async def test_the_fingerprint_follows_the_project_modules_that_the_function_imports(tmp_path):
    source = "import early\ndef answer():\n  from lib import late\n  return early.N + late.N"
    write(tmp_path, {"early.py": "N = 1", "lib/late.py": "N = 1", "unrelated.py": ""})

    async def after(edit):
        write(tmp_path, edit)
        for name in edit:
            os.utime(tmp_path / name, (1, 1))
        async with function(tmp_path, source, environ={"PYTHONDONTWRITEBYTECODE": ""}) as call:
            reply = await call()
            assert reply.fingerprint == call.caller.fingerprint
            return reply.fingerprint, reply.output

    first = await after({"early.py": "N = 1"})
    assert await after({"unrelated.py": "N = 5"}) == first
    # The same size and time as before, which cached bytecode would take for no change.
    second, third = await after({"early.py": "N = 2"}), await after({"lib/late.py": "N = 2"})
    assert [first[1], second[1], third[1]] == [2, 3, 4]
    assert len({first[0], second[0], third[0]}) == 3

from evaltrail.domain.scoring.requests import CallFailed
from tests.support.targets import function, write

FRAMEWORK = """
    def run(tool, depth=30):
        return run(tool, depth - 1) if depth else _step(tool)

    def _step(tool):
        return tool()

    def run_all(*tools):
        errors = []
        for tool in tools:
            try:
                run(tool)
            except Exception as error:
                errors.append(error)
        raise ExceptionGroup("tools failed", errors)
"""
BOT = """
    import json, sqlite3, sys
    sys.path.append(sys.path[0] + "/env/site-packages")
    import framework

    database = sqlite3.connect(":memory:")

    def parse():
        return json.loads("{")

    def look_up():
        try:
            framework.run(parse)
        except ValueError as error:
            raise KeyError("sku") from error

    def answer(question):
        if question == "group":
            framework.run_all(parse)
        return framework.run(look_up if question == "chain" else database.cursor)
"""


async def failures(root, *questions, **settings):
    write(root, {"env/site-packages/framework.py": FRAMEWORK})
    async with function(root, BOT, **settings) as bot:
        found = await bot.together(*questions)
    assert all(isinstance(each, CallFailed) for each in found)
    return found


def outline(failure):
    """Return the function of each frame that is shown, and each line that stands for folded frames."""
    lines = [line.lstrip(" |") for line in failure.trace["traceback"].splitlines()]
    return [line.rpartition(", in ")[2] for line in lines if line.startswith(("File ", "["))]


async def test_library_frames_are_folded_except_the_one_that_raised(tmp_path):
    chain, group, bound = await failures(tmp_path, "chain", "group", "thread")
    parsing = ["parse", "[2 frames folded: json]", "raw_decode"]
    folded = "[32 frames folded: framework]"
    assert outline(chain) == ["look_up", folded, *parsing, "answer", folded, "look_up"]
    assert "direct cause" in chain.trace["traceback"] and chain.trace["traceback"].endswith("KeyError: 'sku'\n")
    assert outline(group) == ["answer", "run_all", "[33 frames folded: framework]", *parsing]
    assert "    |   [33 frames" in group.trace["traceback"]
    assert str(bound).startswith("Try `--concurrency 1`")


async def test_a_variable_keeps_every_frame(tmp_path):
    [chain] = await failures(tmp_path, "chain", environ={"EVALTRAIL_FULL_TRACEBACKS": "1"})
    assert "folded" not in chain.trace["traceback"]
    assert {"run", "_step", "loads", "decode"} <= set(outline(chain))

"""What is stored for the values that a function returns or yields."""

from dataclasses import replace

import pytest

from evaltrail.domain.scoring.requests import CallFailed
from evaltrail.domain.suite.model import Evaluator
from evaltrail.engine.calls.scorers import open_scorer
from support.targets import function, scope, services, write

NAN = {"$float": "nan"}
TABLES = """
    import numpy as np, pandas as pd, pyarrow as pa
    frame = pd.DataFrame({"city": ["Oslo", None], "n": [1, 2], "p": np.float32([0.7, np.nan])})
    def answer(question): return eval(question)
"""
ROWS = [{"city": "Oslo", "n": 1, "p": 0.7}, {"city": None, "n": 2, "p": None}]


async def outputs(call, expressions):
    """Map each Python expression to the output of a function that evaluates it, or to the error's text."""
    found = await call.together(*expressions)
    return {
        text: str(each) if isinstance(each, CallFailed) else each for text, each in zip(expressions, found, strict=True)
    }


async def test_a_narrow_float_is_the_decimal_that_it_prints_as(tmp_path):
    source = """
        import array, numpy as np
        class Tensor:
            def __init__(self, dtype, value): self.dtype, self.value = dtype, value
            def tolist(self): return self.value
        class EagerTensor:
            dtype = "<dtype: 'float32'>"
            def numpy(self): return np.float32(0.7)
        def answer(question): return eval(question)
    """
    expected = {
        "np.float32(0.7), np.float16(0.7), np.array(0.7, 'f4'), np.longdouble(0.7)": [0.7] * 4,
        "np.float32([[0.7, np.nan, 1e20]])": [[0.7, NAN, 1e20]],
        "np.ma.array(np.float32([0.7, 1]), mask=[0, 1])": [0.7, None],
        "np.float16(65504), np.float32(0.69999993)": [65504, 0.6999999],
        "np.float64(np.float32(0.7)), float(np.float32(0.7))": [0.699999988079071] * 2,
        "array.array('f', [0.7])": [0.7],
        "Tensor('torch.float32', 0.699999988079071), Tensor('torch.bfloat16', 0.69921875), EagerTensor()": [0.7] * 3,
    }
    async with function(tmp_path, source) as call:
        assert await outputs(call, expected) == expected


async def test_series_and_tables_keep_their_labels_and_missing_values_are_null(tmp_path):
    expected = {
        "pd.Series({'city': 'Oslo'})": {"city": "Oslo"},
        "pd.Series({2026: 1})": {"2026": 1},
        "frame.p": [0.7, None],
        "pd.concat([frame.n, frame.n])": [1, 2, 1, 2],
        "pd.Series([5], index=pd.Index([0], name='stars'))": {"0": 5},
        "frame.groupby(['city', 'n']).p.max()": {"Oslo": {"1": 0.7}},
        "frame": ROWS,
        "frame.convert_dtypes()": ROWS,
        "frame[frame.n > 1]": ROWS[1:],
        "frame.set_index('city')": ROWS,
        "frame.set_index(['city', 'n'])": ROWS,
        "frame.set_index('n', drop=False)": ROWS,
        "pd.DataFrame({'n': [1, 2]}, index=['a', 'a'])": [{"index": "a", "n": 1}, {"index": "a", "n": 2}],
        "frame.groupby('city').agg({'n': ['min', 'max']})": [{"city": "Oslo", "n": {"min": 1, "max": 1}}],
        "{'a': [pd.NA, pd.NaT, np.nan]}": {"a": [None, None, NAN]},
        "pd.Series({'a': [{'b': np.nan}], 'b': np.array([np.nan])})": {"a": [{"b": None}], "b": [None]},
        "pd.Series(pd.to_datetime(['2026-01-05', None]))": [{"$timestamp": "2026-01-05T00:00:00"}, None],
        "pa.Table.from_pandas(frame), pa.scalar(0.7, pa.float32())": [ROWS, 0.7],
    }
    refused = {
        "pd.Series([1, 2], index=['a', 'a'])": "a Series that repeats the label 'a'",
        "pd.Series([1, 2], index=[['a', 'a'], ['b', 'b']])": "repeats the label 'a.b'",
        "pd.concat([frame, frame], axis=1)": "a table that repeats the label 'city'",
        "frame.set_index('n').assign(n=7)": "repeats the label 'n'",
        "pa.table([[1], [2]], names=['a', 'a'])": "repeats the label 'a'",
        "{1: 'a', '1': 'b'}": "two keys that are the same as text",
    }
    async with function(tmp_path, TABLES) as call:
        assert await outputs(call, expected) == expected
        for expression, error in (await outputs(call, refused)).items():
            assert refused[expression] in error


async def test_an_evaluator_meets_a_threshold_with_a_narrow_float_and_never_passes_on_a_missing_metric(tmp_path):
    write(tmp_path, {"checks.py": TABLES})
    evaluator = Evaluator("id", "check", "python", {"function": "checks.py:answer"})
    async with services(tmp_path) as running:

        async def evaluate(expression, **objectives):
            ready = await open_scorer(replace(evaluator, objectives=objectives), "target", running)
            return (await ready.score(scope("", question=expression))).evaluation

        assert (await evaluate("np.float32(0.7)", score={"at_least": 0.7})).outcome == "passed"
        evaluation = await evaluate("pd.Series({'ok': True, 'seen': [np.nan]})")
        assert (evaluation.metrics, evaluation.notes) == ({"ok": True}, {"seen": "[null]"})
        for missing in ("pd.NA", "{'ok': True, 'same': pd.NA}", "pd.Series({'n': 1, 'score': np.nan})"):
            assert "returned nan" in (await evaluate(missing)).error


STREAMS = """
    import asyncio, functools
    class Stream:
        def __init__(self, pieces): self.pieces = pieces
        def __iter__(self): return self
        def __next__(self): return next(self.pieces)
    def pieces(question):
        for piece in eval(question):
            print("piece")
            yield 1 / 0 if piece == "raise" else piece
    async def pieces_async(question):
        for piece in pieces(question):
            await asyncio.sleep(0)
            yield piece
    def returns_iterator(question): return Stream(pieces(question))
    def returns_async(question): return pieces_async(question)
    async def awaits_generator(question): return pieces(question)
    async def awaits_async(question): return pieces_async(question)
"""


@pytest.mark.parametrize(
    ("name", "concurrency"),
    [
        *((name, 2) for name in ("pieces", "pieces_async", "returns_iterator", "returns_async", "awaits_generator")),
        ("awaits_async", 1),
        ("awaits_generator", 1),
    ],
)
async def test_yielded_text_is_joined_and_a_broken_stream_is_an_error(tmp_path, name, concurrency):
    errors = {
        "['Pa', 'raise']": "ZeroDivisionError",
        "['Pa', {'text': 'ris'}]": "yielded a value of type dict",
        "[b'Pa']": "yielded a value of type bytes",
        "[]": "yielded no text",
        "[None]": "yielded no text",
        "iter(lambda: 'x' * 10**6, None)": "more than 10 MB",
    }
    async with function(tmp_path, STREAMS, options={"function": f"bot.py:{name}"}, concurrency=concurrency) as call:
        reply = await call("[None, 'Pa', '', 'ris']")
        assert (reply.output, reply.trace["printed"]) == ("Paris", "piece\n" * 4)
        assert 0 <= reply.trace["first_token"] <= round(reply.latency, 6)
        for expression, error in (await outputs(call, errors)).items():
            assert errors[expression] in error


@pytest.mark.parametrize("prefix", ["", "async "])
async def test_an_iterator_over_a_collection_is_a_list(tmp_path, prefix):
    lists = {
        "map(str, [1, 2])": ["1", "2"],
        "filter(None, ['', 'a'])": ["a"],
        "zip('a', [1])": [["a", 1]],
        "iter([])": [],
        "reversed(['a', 'b'])": ["b", "a"],
        "itertools.chain(['a'], ['b'])": ["a", "b"],
    }
    async with function(tmp_path, f"import itertools\n{prefix}def answer(question): return eval(question)") as call:
        assert await outputs(call, lists) == lists
        with pytest.raises(CallFailed, match="more than 10 MB"):
            await call("itertools.repeat('x' * 1000)")


async def test_the_first_token_is_the_first_piece_that_is_not_empty(tmp_path):
    source = "import time\ndef answer():\n  for piece in '', 'a', 'b':\n    time.sleep(0.02)\n    yield piece"
    async with function(tmp_path, source) as call:
        reply = await call()
    assert 0.039 < reply.trace["first_token"] < reply.latency - 0.019


async def test_a_result_over_the_limit_is_an_error(tmp_path):
    source = "import numpy as np\ndef answer(question): return eval(question)"
    huge = [
        "'x' * (10**7 + 1)",
        "'é' * 6 * 10**6",
        "[{'a': ['x' * 10**6] * 10}] * 30",
        "np.broadcast_to(1, 10**12)",
    ]
    async with function(tmp_path, source) as call:
        assert len((await call("'x' * 10**7")).output) == 10**7
        for error in (await outputs(call, huge)).values():
            assert "returned more than 10 MB" in error


async def test_huge_prints_and_errors_are_cut(tmp_path):
    source = """
        import sys
        def answer():
            print(text := "word " * 10**6)
            sys.stderr.buffer.write(text.encode())
            raise ValueError(text)
    """
    async with function(tmp_path, source) as call:
        with pytest.raises(CallFailed, match=r"word \[cut\] \(bot.py:6\)") as failure:
            await call()
    assert max(map(len, [str(failure.value), *failure.value.trace.values()])) < 21_000

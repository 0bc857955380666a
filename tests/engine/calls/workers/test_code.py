"""Inline code and functions in either language, called through real worker processes."""

import asyncio

import pytest

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.code import Code
from evaltrail.domain.scoring.requests import CallFailed
from support.targets import services, write

ENVIRON = {"GREETING": "hello"}


def running(folder, files=None, **settings):
    write(folder, files or {})
    return services(folder, environ=ENVIRON, **settings)


async def opened(run, code):
    return await run.code(Code.model_validate(code), ["output"])


async def value(run, code, output="abc"):
    return (await (await opened(run, code)).call(output)).value


async def test_inline_javascript_is_an_expression_or_a_body(tmp_path):
    texts = {
        "output.length": 3,
        "output.length; // three": 3,
        "// three\noutput\n  .length\n  + 1": 4,
        "{pass: true, score: 1}": {"pass": True, "score": 1},
        "'a;//b'.length": 5,
        "const a = 1; a > 0": True,
        "const a = 1\na\n+ 2": 3,
        "const a = await Promise.resolve(2);\n[1, 2].includes(a); /* so */": True,
        "if (!output) { return false }\n[1].length": 1,
        "if (output) return 1;\nreturn 2": 1,
        "0; 7": 7,
        "Promise.resolve(false)": False,
        "require('path').basename('a/b') + process.env.GREETING": "bhello",
        "(await import('node:path')).sep": "/",
        # None of these ends in an expression, so none has a value that could pass.
        "const a = 5\n- 1": None,
        "const a = 1 // so; true": None,
        "for (const each of [1])\n  true": None,
        "true; if (false) 1": None,
        "const f = () => { 0; true }": None,
    }
    async with running(tmp_path) as run:
        assert {text: await value(run, {"javascript": text}) for text in texts} == texts


async def test_inline_python_is_an_expression_or_a_body(tmp_path):
    texts = {
        "len(output)": 3,
        "len(output); # three": 3,
        "'a' in output\nand 'x' in output": False,
        "len(output)\n- 1;": 2,
        "  a = 2\n  return a": 2,
        "json.dumps(math.floor(1.5)) + re.sub('b', '', output)": "1ac",
        "[each for each in output if each in output]": ["a", "b", "c"],
        "a = True": None,
        "# nothing": None,
    }
    async with running(tmp_path) as run:
        assert {text: await value(run, {"python": text}) for text in texts} == texts


@pytest.mark.parametrize("language", ["javascript", "python"])
async def test_a_syntax_error_is_refused_on_opening(tmp_path, language):
    async with running(tmp_path) as run:
        for text in ["output.(", "1) + (2", "}); (function () {"]:
            with pytest.raises(Refused, match="can't be loaded: SyntaxError"):
                await opened(run, {language: text})


async def test_a_javascript_function_is_found_in_every_module_form(tmp_path):
    files = {
        "a.js": "module.exports = (output) => output + 1; module.exports.named = () => 'n'",
        "b.mjs": "export default async () => 'd'; export const box = {n: 2, get() { return this.n }}",
        "c.cjs": "exports.__esModule = true; exports.default = () => 'transpiled'",
        "d.js": "module.exports = class { static n = 1; id() { return 'c' } }",
    }
    async with running(tmp_path, files) as run:
        functions = ["a.js", "a.js:named", "b.mjs", "b.mjs:box.get", "c.cjs"]
        assert [await value(run, each) for each in functions] == ["abc1", "n", "d", 2, "transpiled"]
        assert await value(run, {"function": "d.js", "javascript": "new fn().id() + fn.n"}) == "c1"
        with pytest.raises(Refused, match="Did you mean 'named'"):
            await opened(run, "a.js:namd")
        with pytest.raises(Refused, match="not a function"):
            await opened(run, "b.mjs:box")
        with pytest.raises(Refused, match="JavaScript file"):
            await opened(run, "e.js")


@pytest.mark.parametrize("concurrency", [1, 4])
async def test_inline_python_gets_the_result_of_an_async_function(tmp_path, concurrency):
    files = {"a.py": "async def no(text):\n    print('asked')\n    return False\n"}
    async with running(tmp_path, files, concurrency=concurrency) as run:
        result = await (await opened(run, {"function": "a.py:no", "python": "bool(fn(output))"})).call("x")
        assert (result.value, result.trace) == (False, {"printed": "asked\n"})
        assert await value(run, "a.py:no") is False


async def test_different_expressions_share_one_process(tmp_path):
    async with running(tmp_path, {"a.js": "module.exports = () => process.pid"}) as run:
        codes = ["a.js", *({"javascript": f"process.pid // {n}"} for n in range(20))]
        codes += [{"python": f"__import__('os').getpid() # {n}"} for n in range(20)]
        assert len(set(await asyncio.gather(*(value(run, code) for code in codes)))) == 2


async def test_what_javascript_prints_goes_to_its_own_trace(tmp_path):
    text = """
        await new Promise((done) => setTimeout(done, 5));
        console.log(output);
        require('fs').writeSync(1, '[[1,true,0,null,{},false]]\\n');
        false"""
    async with running(tmp_path) as run:
        code = await opened(run, {"javascript": text})
        results = await asyncio.gather(code.call("a"), code.call("b"))
    assert [(each.value, each.trace) for each in results] == [(False, {"printed": f"{each}\n"}) for each in "ab"]


@pytest.mark.parametrize(
    ("fault", "error"),
    [
        ("throw new TypeError('no')", "TypeError: no"),
        ("throw 'no'", "threw 'no'"),
        ("try { process.exit(3) } catch {}", "process.exit(3)"),
        ("setTimeout(() => { throw new Error('late') })", "Error: late"),
        ("Promise.reject(new Error('unheard'))", "Error: unheard"),
        ("process.kill(process.pid, 'SIGKILL')", "crashed its process"),
        pytest.param("while (true);", "timed out", marks=pytest.mark.slow),
    ],
)
async def test_a_fault_in_javascript_fails_only_its_own_call(tmp_path, fault, error):
    text = f"if (output == 1) {{ {fault} }}\nawait new Promise((done) => setTimeout(done, 30)); return output"
    async with running(tmp_path, timeout=1.5) as run:
        code = await opened(run, {"javascript": text})
        first, guilty, last = await asyncio.gather(*map(code.call, range(3)), return_exceptions=True)
    assert (first.value, last.value) == (0, 2)
    assert isinstance(guilty, CallFailed) and error in str(guilty)


async def test_javascript_results_keep_their_meaning_or_are_errors(tmp_path):
    kept = "[NaN, 10n ** 20n, new Set([1]), new Map([['a', undefined], ['b', 1]]), '😀'.slice(0, 1), new Date(0)]"
    async with running(tmp_path) as run:
        found = await value(run, {"javascript": kept})
        assert found == [{"$float": "nan"}, 10**20, [1], {"b": 1}, "\ufffd", "1970-01-01T00:00:00.000Z"]
        for text in ["() => true", "({pass: Promise.resolve(1)})", "const a = []; a.push(a); a", "'x'.repeat(2e7)"]:
            with pytest.raises(CallFailed, match="The code returned"):
                await value(run, {"javascript": text})


async def test_an_error_names_its_place_in_the_project(tmp_path):
    async with running(tmp_path, {"lib/a.mjs": "export default () => {\n  throw new Error('no')\n}"}) as run:
        with pytest.raises(CallFailed, match=r"^Error: no \(lib/a.mjs:2\)$") as failure:
            await value(run, "lib/a.mjs")
    assert str(tmp_path) not in failure.value.trace["traceback"]


@pytest.mark.parametrize(
    ("code", "files"),
    [
        ("a.mjs", {"a.mjs": "export default () => import('./b.cjs')", "b.cjs": "require('./c')", "c.js": ""}),
        ("a.js", {"a.js": "require('./' + 'c'); module.exports = () => 1", "c.js": ""}),
        ({"javascript": "require('./c.js')"}, {"c.js": ""}),
        ({"python": "import b\nreturn 1"}, {"b.py": "import c", "c.py": ""}),
        ({"function": "b.py:f", "python": "fn()"}, {"b.py": "def f():\n    import c", "c.py": ""}),
    ],
)
async def test_the_fingerprint_covers_the_files_that_code_imports(tmp_path, code, files):
    async def fingerprint(written):
        async with running(tmp_path, written) as run:
            found = await opened(run, code)
            assert sorted(found.definition_files) == sorted(files)
            return found.fingerprint

    before = await fingerprint(files)
    assert await fingerprint({"other.js": "1", "other.py": "1"}) == before
    assert await fingerprint({list(files)[-1]: "1"}) != before


@pytest.mark.parametrize(
    ("code", "source"),
    [
        (
            {"function": "a.js", "javascript": "output ? process.reallyExit(1) : fn()"},
            "module.exports = () => {}",
        ),
        ({"function": "a.py:f", "python": "__import__('os')._exit(1) if output else fn()"}, "f = lambda: {}"),
    ],
)
async def test_a_replacement_process_does_not_run_a_file_that_was_edited(tmp_path, code, source):
    file = code["function"].partition(":")[0]
    async with running(tmp_path, {file: source.format(1)}) as run:
        found = await opened(run, code)
        (tmp_path / file).write_text(source.format(2))
        assert (await found.call(False)).value == 1
        with pytest.raises(CallFailed, match="its process"):
            await found.call(True)
        with pytest.raises(CallFailed, match="changed since the run began"):
            await found.call(False)


async def test_javascript_is_refused_without_node(tmp_path):
    async with services(tmp_path, environ={"PATH": str(tmp_path)}) as run:
        with pytest.raises(Refused, match=r"needs Node\.js"):
            await opened(run, {"javascript": "true"})

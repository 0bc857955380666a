"""Converts the providers that are the user's own code: Python and JavaScript files, and commands."""

import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path

from evaltrail.domain.errors import Refused
from evaltrail.domain.text.credentials import literal_keys
from evaltrail.domain.text.jsontext import Json, dumps
from evaltrail.engine.converting import keys
from evaltrail.engine.converting.providers import Called, Provider
from evaltrail.engine.converting.report import Conversion
from evaltrail.engine.sources.promptfoo.code import check_context, check_prompt_object, function_of, is_python
from evaltrail.engine.sources.promptfoo.nodes import Node, with_files_read
from evaltrail.engine.sources.promptfoo.templates import is_template

_PYTHON = """\
reply = fn(prompt, {}, context)
if reply.get("error") or reply.get("output") is None:
    raise RuntimeError(reply.get("error") or "There is no output.")
return reply["output"]"""
_JAVASCRIPT = """\
const reply = await new fn({}).callApi(prompt, context);
if (reply.error || reply.output == null) throw new Error(reply.error || "There is no output.");
return reply.output;"""
_WORD = re.compile(r"""[^\s"']+|"([^"]*)"|'([^']*)'""")
_FOR_PROMPTFOO = ("pythonExecutable", "workers", "timeout")


def _as_code(value: Json, name: str, owner: str, report: Conversion, *, python: bool) -> str:
    """Write a setting as code. A key, or a reference to an environment variable, becomes code that reads one."""
    if isinstance(value, dict):
        items = (f"{dumps(key)}: {_as_code(item, key, owner, report, python=python)}" for key, item in value.items())
        return f"{{{', '.join(items)}}}"
    if isinstance(value, list):
        return f"[{', '.join(_as_code(item, name, owner, report, python=python) for item in value)}]"
    if not isinstance(value, str):
        return repr(value) if python else dumps(value)
    variable = keys.variable_for_key(name, owner, report) if any(literal_keys(name, value)) else keys.variable_in(value)
    if variable:
        return f'os.environ["{variable}"]' if python else f"process.env.{variable}"
    if is_template(value) and keys.ENV.search(value):
        raise Refused(f"`{name}` has an environment variable inside a text.", "Read the variable in the script.")
    return dumps(value)


def script_provider(provider: Provider, config: Mapping[str, Node], base: Path, report: Conversion) -> Called:
    function, source = function_of(provider.id.removeprefix("python:"), provider.node.files, base, "call_api")
    python, name = is_python(function), Path(function.partition(":")[0]).stem
    settings = {
        key: with_files_read(node.value, node.files) for key, node in config.items() if key not in _FOR_PROMPTFOO
    }
    options = {"config": settings} if python else {"id": provider.id, "config": settings}
    code = (_PYTHON if python else _JAVASCRIPT).format(_as_code(options, "config", name, report, python=python))
    called = Called(
        name if function.endswith(":call_api") or not python else function.rpartition(":")[2],
        "python" if python else "javascript",
    )
    called.options = {"function": function, "code": f"import os\n{code}" if "os.environ[" in code else code}
    if python and "pythonExecutable" in config:
        called.options["python"] = config["pythonExecutable"].raw
    with provider.node.reporting(called.lost):
        check_context(source)
        check_prompt_object(source)
        if "basePath" in source:
            raise Refused(
                "The script reads `basePath`, which promptfoo adds to its config.", "Use the script's own folder."
            )
    return called


def command_provider(provider: Provider, variables: Collection[str], base: Path) -> Called:
    folder = provider.node.files.folder
    words = [found[1] or found[2] or found[0] for found in _WORD.finditer(provider.id.removeprefix("exec:"))]
    if not words:
        raise Refused("The provider names no command.")
    name = next((Path(word).stem for word in words if os.path.isfile(folder / word)), Path(words[0]).stem)
    config = {key: node.value for key, node in provider.config.items()}
    keys.refuse_keys("exec", [words, config])

    def argument(index: int, word: str) -> str:
        if folder != base and os.path.isfile(folder / word) and (index or "/" in word) and not os.path.isabs(word):
            word = os.path.join(".", os.path.relpath(folder / word, base))
        return f"{{% raw %}}{word}{{% endraw %}}" if is_template(word) else word

    context = ", ".join(f"{dumps(each)}: case[{dumps(each)}]" for each in variables)
    given = [argument(index, word) for index, word in enumerate([*words, dumps({"config": config})])]
    argv = [*given[:-1], "{{ prompt }}", given[-1], f'{{{{ {{"vars": {{{context}}} }} | dump }}}}']
    return Called(
        name,
        "command",
        {"argv": argv},
        [{"python": "output.strip()"}],
        may_be_structured=False,
        templates=["{{ prompt }}"],
    )

"""Converts promptfoo's `http` provider."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import quote_plus

from evaltrail.domain.errors import Refused
from evaltrail.domain.suite.templates import map_texts, texts_in
from evaltrail.domain.text.jsontext import Json, loads
from evaltrail.engine.converting import keys
from evaltrail.engine.converting.providers import Called, Provider
from evaltrail.engine.converting.report import Conversion
from evaltrail.engine.sources.promptfoo.code import check_context, function_of, is_python, names_script
from evaltrail.engine.sources.promptfoo.nodes import Node, with_files_read
from evaltrail.engine.sources.promptfoo.templates import only_variable

_SETTINGS = {"url", "method", "headers", "body", "queryParams", "transformResponse", "responseParser", "maxRetries"}
_PATH = re.compile(r"json((?:\??\.\w+|\[\d+\]|\['[\w -]+'\])+)")
_FUNCTION = re.compile(r"(async\s+)?(\(.*?\)\s*=>|function\s*\()")
_DUMPED = re.compile(r"\{\{\s*(\w+)\s*\|\s*dump\s*(?:\|\s*safe\s*)?\}\}")
_PARSED = """\
const json = typeof output === "string" ? null : output;
const text = json === null ? output : JSON.stringify(output);
const reply = await {};
if (reply?.error) throw new Error(JSON.stringify(reply.error));
return Object.hasOwn(Object(reply), "output") ? reply.output : reply;"""


def is_http(provider: Provider) -> bool:
    return bool(re.match(r"https?(://|$)", provider.id))


def http_service(provider: Provider, values: Mapping[str, Sequence[Json]], base: Path, report: Conversion) -> Called:
    """Convert an `http` provider. `values` has the values that the tests give each variable."""
    config = provider.config
    given = {
        name: with_files_read(config[name].value, provider.node.files)
        for name in config.keys() & {"url", "method", "headers", "body", "queryParams"}
    }
    if "request" in config or not isinstance(url := given.get("url", provider.id), str) or url in ("http", "https"):
        raise Refused("The provider has a raw `request`, or no URL.", "Give it `url`, `method`, `headers` and `body`.")
    called = Called("http", "http")
    for name in (name for name in config if name not in _SETTINGS):
        error = Refused(f"The provider's setting `{name}` has no equivalent.", "See the `http` target's options.")
        called.lost.append(config[name].unconverted(error))

    def without_keys(name: str) -> dict[str, str]:
        if not isinstance(given.get(name, {}), dict):
            raise Refused(f"`{name}` should be a map.")
        return {key: keys.without_key(key, str(text), "http", report) for key, text in given.get(name, {}).items()}

    for name, text in without_keys("queryParams").items():
        pieces = re.split(r"(\{\{.*?\}\})", text)  # The target encodes what fills a placeholder.
        encoded = "".join(piece if index % 2 else quote_plus(piece) for index, piece in enumerate(pieces))
        url += f"{'&' if '?' in url else '?'}{quote_plus(name)}={encoded}"
    method, headers = str(given.get("method", "GET")).upper(), without_keys("headers")
    body = _body(given["body"], headers, values) if "body" in given and method != "GET" else None
    keys.refuse_keys("url", [url, body])
    if any(keys.ENV.search(text) for text in texts_in(body)):
        raise Refused("The body reads an environment variable.", "Send it in a header, or write its value out.")
    options = {"url": url, "method": method, "headers": headers, "body": body}
    called.options = {name: value for name, value in options.items() if value}
    called.templates = [*texts_in([url, headers, body])]
    if parser := config.get("transformResponse") or config.get("responseParser"):
        with parser.reporting(called.lost):
            called.transform = [_response_step(parser, base)]
    return called


def _body(body: Json, headers: dict[str, str], values: Mapping[str, Sequence[Json]]) -> Json:
    content_type = next((text for name, text in headers.items() if name.lower() == "content-type"), None)
    if isinstance(body, str) and "application/json" not in (content_type or ""):
        if not content_type or "urlencoded" in content_type:
            raise Refused("The body is a form written as one text.", "Write its fields as a map, which is encoded.")
        return body.strip()
    if isinstance(body, str):
        try:
            # A placeholder that stands for a whole JSON value becomes a text, which keeps the value's type.
            body = loads(re.sub(r'(?<!")' + _DUMPED.pattern, r'"{{ \1 | safe }}"', body))
        except ValueError:
            raise Refused("The body is a text that is JSON only once it is filled in.", "Write it as a map.") from None

    def field(text: str) -> str:
        if kept := re.fullmatch(r"\{\{ (\w+) \| safe \}\}", text):
            return f"{{{{ {kept[1]} }}}}"
        # promptfoo fills in text, and then parses a text that spells a list or a map.
        if (name := only_variable(text)) and any(isinstance(each, int | float) for each in values.get(name, ())):
            return f"{{{{ {name} | string }}}}"
        dumped = _DUMPED.fullmatch(text)
        if dumped and dumped[1] in values and all(isinstance(each, list | dict) for each in values[dumped[1]]):
            return f"{{{{ {dumped[1]} }}}}"
        if not only_variable(text) and re.match(r"\s*(\[|\{(?![{%#])|\{\{[^}]*\|\s*dump)", text):
            raise Refused("A text in the body may spell JSON, which promptfoo then parses.", "Write it as a map.")
        return text

    return map_texts(body, field)


def _response_step(parser: Node, base: Path) -> Json:
    if not isinstance(code := parser.raw, str):
        raise Refused("`transformResponse` should be JavaScript, or name a JavaScript file.")
    if path := _PATH.fullmatch(code := code.strip().removesuffix(";")):
        return {"javascript": f"output{path[1]}"}
    function, source = function_of(code, parser.files, base, None) if names_script(code) else (None, code)
    check_context(source)
    if (function and is_python(function)) or re.search(r"\bcontext\W{1,3}response\b", source):
        raise Refused(
            "`transformResponse` is Python, or reads the status or headers.", "Read only the body, in JavaScript."
        )
    if function:
        return {"function": function, "javascript": _PARSED.format("fn(json, text)")}
    return {"javascript": _PARSED.format(f"({code})(json, text)" if _FUNCTION.match(code) else f"({code})")}

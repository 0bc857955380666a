"""The user's Python or JavaScript code, ready to be called in a worker process with JSON data."""

import asyncio
import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from evaltrail.domain.errors import Refused, unknown
from evaltrail.domain.scoring.code import Code, split_function
from evaltrail.domain.scoring.requests import CallFailed
from evaltrail.domain.text.jsontext import Json, dumps
from evaltrail.domain.values.typed import FileRef, Value, files_in, map_files, plain, quoted
from evaltrail.engine.calls.models.attachments import MAX_SENT_MB, data_url, text_of
from evaltrail.engine.calls.workers.pool import FunctionResult, WorkerPool
from evaltrail.engine.calls.workers.process import Request, WorkerLost
from evaltrail.engine.project.file_values import checked_bytes, checked_path


@dataclass(frozen=True)
class OpenCode:
    code: Code
    names: tuple[str, ...]
    """The names under which inline text sees the arguments. A function without inline text gets them in this order."""
    workers: WorkerPool
    fingerprint: str = ""
    """A digest of the project's files that the code loads. It doesn't cover the inline text, which is a setting."""
    definitions: str | None = None
    """A digest of only the definitions in those files that a Python function uses."""
    definition_files: Sequence[str] = ()
    """The files, relative to the project's root. The function's own comes first."""

    async def call(self, *arguments: Value, scoring: bool = False) -> FunctionResult:
        """Call the code with a value for each of `names`. The result's value is encoded. Raises CallFailed."""
        data = await as_data(self.workers.root, dict(zip(self.names, arguments, strict=True)))
        try:
            result = await self.workers.call(Request(self._request_name(), data, scoring))
        except WorkerLost as lost:
            raise lost.as_failure(self.code.label) from None
        return result._replace(fingerprint=self.fingerprint)

    async def described(self) -> "OpenCode":
        """Have a worker compile the text and import the function. Raises Refused if it can't be called."""
        try:
            found = (await self.workers.describe(self._request_name())).value
        except WorkerLost as lost:
            raise Refused(f"{self.code.label} {str(lost).rstrip('.')}.", lost.hint) from None
        if "lacks" in found:
            raise unknown(f"function in {split_function(self.code.function or '')[1]}", found["lacks"], found["has"])
        return replace(
            self,
            fingerprint=found["fingerprint"],
            definitions=found.get("definitions"),
            definition_files=found["files"],
        )

    def _request_name(self) -> str:
        """Describe the code in full, so that a worker which replaces a lost one can load it, or see that it changed."""
        _, place, name = split_function(self.code.function) if self.code.function else (None, None, None)
        code = {"text": self.code.text, "file": place, "name": name}
        return dumps(code | {"arguments": self.names, "fingerprint": self.fingerprint})


async def as_data(root: Path, value: Value) -> Json:
    """Return a value as code sees it: plain JSON, with each file replaced by its content. Raises CallFailed."""
    if files_in(value):
        try:
            value = await asyncio.to_thread(map_files, value, partial(_content, root))
        except Refused as error:
            raise CallFailed(str(error)) from None
    return plain(value)


def _content(root: Path, file: FileRef) -> str:
    """Return an image or a PDF as a `data:` URL, UTF-8 text as that text, and the path of any other file."""
    if (data := checked_bytes(root, file, MAX_SENT_MB * 10**6)) is None:
        raise Refused(f"The file {quoted(file.path, 300)} is larger than {MAX_SENT_MB} MB, so code can't be given it.")
    if url := data_url(file, data):
        return url
    return checked_path(root, file) if (text := text_of(data)) is None else text.strip()


def find_node(root: Path, node: str | None, environ: Mapping[str, str]) -> str:
    """Return the path of the Node.js to run. Raises Refused if there is none."""
    in_project = node and shutil.which(root / os.path.expanduser(node))
    if found := in_project or shutil.which(node or "node", path=environ.get("PATH")):
        return os.path.abspath(found)
    if node:
        hint = "Give a path from the project's folder, or a program on the PATH."
        raise Refused(f"There is no Node.js at {node!r}.", hint, field="options.node")
    raise Refused("JavaScript needs Node.js, and there is no `node` on the PATH.", "Install Node.js 18 or later.")

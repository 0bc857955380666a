"""Imports the user's file, and finds and describes the functions in it."""

from __future__ import annotations

import ast
import json
import os
from types import SimpleNamespace
from typing import Any

from .definitions import digest_definitions
from .function import Function, describe_error
from .inline import InlineFunction
from .project import Project, digest_sources
from .spans import Recorder
from .toolbox import TOOLBOX, Toolbox


class _NoFunction(Exception):
    def __init__(self, problem: dict[str, Any]) -> None:
        self.problem = problem


def import_problem(error: BaseException, project: Project) -> dict[str, Any]:
    return {"error": describe_error(error, project)[0], "missing_module": type(error) is ModuleNotFoundError}


class LoadedFile:
    recorder: Recorder | None = None

    def __init__(self, place: str, project: Project) -> None:
        """Import a file or a module. Raises whatever the user's code raises."""
        self._place, self._project = place, project
        self._module = project.load(place)
        self.fingerprint = project.fingerprint(self._module)
        self._functions: dict[str, Function] = {}
        self._digests: dict[str, tuple[str, list[str]]] = {}

    def describe(self, id: int, name: str) -> list[Any]:
        """Answer a request for a function's parameters and the digest of its code, or say why it can't be called."""
        try:
            function = self._find(name)
        except _NoFunction as missing:
            return [id, missing.problem, 0.0, None, {}, False]
        if isinstance(function, InlineFunction):
            found = self._describe_inline(function)
            if own := json.loads(name)["name"]:
                used = self._definitions(own)[0].encode()
                found["definitions"] = digest_sources(self._imports_of(function) | {"": used})
        else:
            definitions, files = self._definitions(name)
            found = {
                "required": function.required,
                "takes_any": function.takes_any,
                "hides_parameters": function.hides_parameters,
                "definitions": definitions,
                "definition_files": files,
            }
        return [id, found, 0.0, None, {}, False]

    def _definitions(self, name: str) -> tuple[str, list[str]]:
        if name not in self._digests:  # Many different checks may call one function.
            self._digests[name] = digest_definitions(self._module, name, self._project, self.fingerprint)
        return self._digests[name]

    def _imports_of(self, function: InlineFunction) -> dict[str, bytes]:
        return self._project.imported_by(ast.unparse(function.source))

    def _describe_inline(self, function: InlineFunction) -> dict[str, Any]:
        imported = self._imports_of(function)
        loaded = [os.path.relpath(file, self._project.root) for file in self._project.sources]
        files = sorted({*loaded, *imported}, key=lambda file: (file != self._place, file))
        return {"fingerprint": digest_sources(imported | {"": self.fingerprint.encode()}), "files": files}

    def function(self, name: str) -> Function:
        """Return a function to call. If an edit during the run has removed it, return one that fails."""
        try:
            return self._find(name)
        except _NoFunction as missing:
            reason = missing.problem.get("error", "it is no longer there")

        def fail(**_: Any) -> None:
            what = "The code" if name[0] == "{" else f"{self._place}:{name}"
            raise ImportError(f"{what} can't be loaded: {reason}")

        return self._recorded(Function(fail, self._project))

    def _find(self, name: str) -> Function:
        if name not in self._functions:
            try:
                found = self._compile(name) if name[0] == "{" else Function(self._look_up(name), self._project)
                self._functions[name] = self._recorded(found)
            except _NoFunction:
                raise
            except BaseException as error:
                raise _NoFunction(import_problem(error, self._project)) from None
        return self._functions[name]

    def _compile(self, request: str) -> Function:
        code = json.loads(request)
        fn = self._look_up(code["name"]) if code["name"] else None
        function = InlineFunction(code["text"], fn, code["arguments"], self._project)
        if code["fingerprint"] and code["fingerprint"] != self._describe_inline(function)["fingerprint"]:
            raise _NoFunction({"error": "its files have changed since the run began. Start a new run."})
        return function

    def _look_up(self, name: str) -> Any:
        module = self._module
        found: Any = SimpleNamespace(**{TOOLBOX: Toolbox(module, self._project)}) if name == TOOLBOX else module
        for step in name.split("."):
            if not hasattr(found, step):
                members = getattr(found, "__dict__", {}).items()
                has = [key for key, item in members if callable(item) and key[0] != "_"]
                raise _NoFunction({"lacks": step, "has": has})
            found = getattr(found, step)
        if not callable(found):
            raise _NoFunction({"error": f"it is of type {type(found).__name__}, not a function"})
        return found

    def _recorded(self, function: Function) -> Function:
        function.recorder = self.recorder
        return function

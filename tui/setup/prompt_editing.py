"""Opens a target's or evaluator's prompt or code in the user's editor, and records the change when it closes."""

import ast
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from evaltrail.domain.scoring.code import split_function
from evaltrail.domain.scoring.evaluators.registry import stored_evaluator_kind
from evaltrail.domain.scoring.kinds import Kind, is_file
from evaltrail.domain.suite.file_parts import file_path
from evaltrail.engine import Edit, EvaluatorSpec, Parts, Refused, RunView, SuiteView, TargetSpec
from evaltrail.engine.frontend import stored_target_kind
from evaltrail.tui.base.app import BaseApp
from evaltrail.tui.setup.picker import Picker, PickerItem
from evaltrail.tui.widgets.editor import edit_text, open_file


class _Code(NamedTuple):
    path: str
    function: str = ""


def edit_target_of_run(app: BaseApp, run: RunView, target: str | None) -> None:
    """Edit the prompt of one of a run's targets as the suite has it now. `target` may be None if the run has one."""
    if target is None and len(run.targets) > 1:
        _ask(
            app,
            "Edit",
            [PickerItem(one.name, "", partial(edit_target_of_run, app, run, one.name)) for one in run.targets],
        )
        return
    spec = app.workspace.suites.target_of_run(run.id, target or run.targets[0].name)
    edit_prompt(app, app.workspace.suites.by_id(app.workspace.suites.of_run(run.id).id), spec)


def edit_prompt(app: BaseApp, suite: SuiteView, spec: TargetSpec | EvaluatorSpec) -> None:
    """Edit the file of a `$file` option or of a function, or else an inline prompt. If there are several, ask which."""
    if suite.archived:
        raise Refused(f"The suite {suite.name!r} is archived.", "Restore it first.")
    kind = stored_target_kind(spec.kind) if isinstance(spec, TargetSpec) else stored_evaluator_kind(spec.kind)
    items = [*_files(app, suite, spec, kind)]
    # A file of code doesn't hide the prompt that it helps to make, or is given.
    if not items or ("prompt" in spec.options and not any(map(is_file, spec.options.values()))):
        items = [*_inline_prompts(app, suite, spec, kind), *items]
    if not items:
        raise Refused(f"{spec.name!r} has no prompt or code file to open.", "Press e in Setup to edit its settings.")
    if len(items) == 1:
        items[0].value()
    else:
        _ask(app, f"Edit {spec.name}", items)


def _ask(app: BaseApp, title: str, items: list[PickerItem[Callable[[], None]]]) -> None:
    def chosen(act: Callable[[], None] | None) -> None:
        if act:
            app.call_later(act)

    app.push_screen(Picker(title, items), chosen)


def _files(
    app: BaseApp, suite: SuiteView, spec: TargetSpec | EvaluatorSpec, kind: type[Kind]
) -> Iterator[PickerItem[Callable[[], None]]]:
    options = dict(spec.options)
    for target, overlay in spec.per_target.items() if isinstance(spec, EvaluatorSpec) else ():
        options |= {f"{name} for {target}": value for name, value in overlay.options.items()}
    for name, value in options.items():
        if is_file(value):
            yield PickerItem(value["$file"], name, partial(edit_prompt_file, app, suite, file_path(value["$file"])))
        for code in _code_files(app.workspace.root, kind.path_options.get(name), value):
            yield PickerItem(code.path, name, partial(_edit_code, app, code))
    for code in _code_files(app.workspace.root, "code", spec.transform):
        yield PickerItem(code.path, "transform", partial(_edit_code, app, code))


def _code_files(root: Path, style: str | None, value: object) -> list[_Code]:
    """Return the project's files that an option names. `style` is the option's entry in its kind's `path_options`."""
    found = []
    if style == "arguments" and isinstance(value, list):
        found = [_Code(each) for each in value if isinstance(each, str)]
    elif style == "named code" and isinstance(value, dict):
        return _code_files(root, "code", list(value.values()))
    elif style == "code" and isinstance(value, list | dict):
        parts = value if isinstance(value, list) else [value.get("function")]
        return [code for part in parts for code in _code_files(root, "code", part)]
    elif style == "file" and isinstance(value, str):
        found = [_Code(path) for path in _module_files(value)]
    elif style in ("function", "code") and isinstance(value, str):
        with suppress(ValueError):
            language, place, function = split_function(value)
            found = [_Code(path, function) for path in (_module_files(place) if language == "python" else [place])]
    return [code for code in found if _is_text_file(root / code.path)]


def _module_files(place: str) -> list[str]:
    module = place.replace(".", "/")
    return [place] if place.endswith(".py") else [f"{module}.py", f"{module}/__init__.py", f"src/{module}.py"]


def _is_text_file(file: Path) -> bool:
    with suppress(OSError, ValueError):
        if file.is_file():
            with file.open("rb") as opened:
                return b"\0" not in opened.read(1024)
    return False


def _inline_prompts(
    app: BaseApp, suite: SuiteView, spec: TargetSpec | EvaluatorSpec, kind: type[Kind]
) -> Iterator[PickerItem[Callable[[], None]]]:
    for name, parameter in kind.parameters().items():
        is_prompt = parameter.lines or (parameter.template and parameter.shape == "text" and name != "url")
        if is_prompt and isinstance(text := spec.options.get(name), str):
            yield PickerItem(name, text, partial(_edit_inline, app, suite, spec, name))


def edit_prompt_file(app: BaseApp, suite: SuiteView, path: str) -> None:
    """Edit the file of a `$file` option, then have the suite read its files again."""

    def reread() -> Edit | None:
        edit = app.workspace.suites.reread_prompts(app.workspace.suites.by_id(suite.id).name)
        return edit if edit.changed else None

    def done(edit: Edit | None) -> None:
        if not edit:
            app.notify(f"{path} has changed." if changed else f"{path} is unchanged.")

    changed = _edit_file(app, app.workspace.root / Path(path).expanduser())
    app.write(reread, done, in_order=True)


def _edit_code(app: BaseApp, code: _Code) -> None:
    file = app.workspace.root / code.path
    changed = _edit_file(app, file, _line_of(file, code.function))
    app.notify(f"{code.path} has changed. The next run uses it." if changed else f"{code.path} is unchanged.")


def _edit_file(app: BaseApp, file: Path, line: int | None = None) -> bool:
    """Open a file in the editor, and return True if its content changed."""
    before = _content(file)
    open_file(app, file, line)
    return _content(file) != before


def _content(file: Path) -> bytes | None:
    with suppress(OSError):
        return file.read_bytes()
    return None


def _line_of(file: Path, function: str) -> int | None:
    with suppress(SyntaxError, ValueError):
        for node in ast.parse(_content(file) or b"").body if function else ():
            if getattr(node, "name", None) == function.partition(".")[0]:
                return node.lineno
    return None


def _edit_inline(app: BaseApp, suite: SuiteView, spec: TargetSpec | EvaluatorSpec, option: str) -> None:
    workspace, opened = app.workspace, app.workspace.history.latest()
    parts: Parts[Any] = workspace.targets if isinstance(spec, TargetSpec) else workspace.evaluators

    def edit(draft: str) -> None:
        if (text := edit_text(app, draft, f"{option}.txt")) == spec.options[option]:
            app.notify(f"The {option} of {spec.name} is unchanged.")
            return
        changed = spec.changed(options=spec.options | {option: text})
        save = partial(parts.edit, suite.name, spec.name, changed, opened=opened)
        app.write(save, on_error=partial(offer_again, text), in_order=True)

    def offer_again(text: str, error: Exception) -> None:
        app.report(error)
        again: PickerItem[Callable[[], None]] = PickerItem("Edit it again", "Esc discards it", partial(edit, text))
        _ask(app, "The text was not saved", [again])

    edit(spec.options[option])

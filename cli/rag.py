"""The `evaltrail rag` command."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from evaltrail.cli import exits
from evaltrail.cli.declarations import argument, option
from evaltrail.cli.options import AsJson, Message, open_workspace, parse_pairs
from evaltrail.cli.printing import note_edit, print_error, print_json, print_result, say, warn
from evaltrail.cli.reading import Delimiter, Encoding, Header, Rows, Sheet
from evaltrail.cli.run.launch import Concurrency, Tags, Timeout
from evaltrail.cli.run.progress import showing_progress
from evaltrail.cli.run.summary import print_summary
from evaltrail.cli.settings import drop_none
from evaltrail.domain.errors import Refused
from evaltrail.engine import Interrupted, RagOptions, RagResult, RunOptions

_USAGE = "Write `evaltrail rag FILE --model MODEL`, or `evaltrail rag --template FILE.xlsx` for a blank table."


def rag(
    ctx: typer.Context,
    file: Annotated[str | None, argument("FILE", "A table in Excel, CSV, JSON or any other input format.")] = None,
    model: Annotated[str | None, option("--model MODEL", "The model that judges.")] = None,
    base_url: Annotated[
        str | None, option("--base-url URL", "An OpenAI-compatible endpoint. Default: $OPENAI_BASE_URL, or OpenAI.")
    ] = None,
    api_key_env: Annotated[str | None, option("--api-key-env VAR", "The variable that holds the API key.")] = None,
    name: Annotated[str | None, option("--name NAME", "The suite's name. Default: the file's name.")] = None,
    report: Annotated[str | None, option("-o --output FILE", "The report. Default: NAME-run-NUMBER.xlsx")] = None,
    template: Annotated[str | None, option("--template FILE.xlsx", "Write a blank table and stop.")] = None,
    rows: Rows = None,
    sheet: Sheet = None,
    header: Header = None,
    delimiter: Delimiter = None,
    encoding: Encoding = None,
    concurrency: Concurrency = 10,
    timeout: Timeout = 120,
    tag: Tags = None,
    message: Message = None,
    as_json: AsJson = False,
) -> None:
    """Judge a table of RAG answers, and write an Excel report.

    The table has the columns question, standard_answer (optional), recall_docs (one text, or a JSON list of texts)
    and model_answer. It becomes an ordinary suite and run, and the exit codes are those of `run start`.
    """
    if template is not None:
        if file is not None or report is not None:
            raise Refused("--template writes a blank table, and takes no other file.", _USAGE)
        written = open_workspace(ctx).rag.template(template)
        text = f"Wrote {template}. Fill it in, then:  evaltrail rag {shlex.quote(template)} --model MODEL"
        print_result({"template": written}, text, as_json)
        return
    if file is None or model is None:
        raise Refused("No table is named." if file is None else "--model is missing.", _USAGE)

    reading = drop_none(rows=rows, sheet=sheet, header=header, delimiter=delimiter, encoding=encoding)
    run = RunOptions.parse({"concurrency": concurrency, "timeout": timeout, "tags": parse_pairs(tag, "--tag")})
    options = RagOptions.parse(
        {"model": model, "base_url": base_url, "api_key_env": api_key_env, "name": name, "report": report}
        | {"reading": reading, "run": run.model_dump()}
    )
    workspace = open_workspace(ctx)
    try:
        with showing_progress() as show:
            result = workspace.rag.evaluate(file, options, message=message, on_edit=note_edit, on_progress=show)
        code = exits.code_for_run(result.run) if result.report else exits.UNFINISHED
    except Interrupted as interrupted:
        result, code = RagResult(interrupted.run, None, "The run was interrupted."), exits.INTERRUPTED
    if as_json:
        print_json(result.as_json())
    else:
        print_summary(workspace, result.run)
    if result.report is None:
        hint = f"Unless the run is deleted, `evaltrail run export {result.run.run} -o FILE.xlsx` writes what it has."
        print_error(f"No report was written. {result.report_error}", hint)
    else:
        warn(result.report.warnings)
        say(f"Report: {report or Path(result.report.file).name}", "bold", stderr=as_json)
    raise typer.Exit(code)

"""The `evaltrail connection` commands."""

from typing import Annotated

import typer

from evaltrail.cli.declarations import command_group, option
from evaltrail.cli.exits import FAILED, UNFINISHED
from evaltrail.cli.listings import print_list
from evaltrail.cli.options import AsJson, At, Message, Name, NameToAdd, NewName, SuiteName, open_workspace, parse_pairs
from evaltrail.cli.printing import print_edit, print_result
from evaltrail.cli.settings import Unset, drop_none, drop_settings, merge_settings, read_part
from evaltrail.domain.text.jsontext import Json
from evaltrail.engine import ConnectionSpec
from evaltrail.presentation.parse_input import parse_headers, parse_param, parse_price

app = command_group()

BaseUrl = Annotated[
    str | None, option("--base-url URL", "An OpenAI-compatible endpoint, such as http://127.0.0.1:8080/v1.")
]
KeyVariable = Annotated[str | None, option("--api-key-env VAR", "The name of the variable that holds the key.")]
Api = Annotated[str | None, option("--api chat|responses", "The API that chat targets and judges call. Default: chat.")]
Headers = Annotated[
    list[str] | None, option("--header NAME=VALUE", "An HTTP header. {env.NAME} reads a variable. Repeatable.")
]
Params = Annotated[
    list[str] | None, option("--param KEY=VALUE", "A default field of each request, such as temperature=0. Repeatable.")
]
Prices = Annotated[
    list[str] | None,
    option("--price MODEL=IN,OUT", "USD per million input and output tokens, then optionally cached ones. Repeatable."),
]
Limit = Annotated[int | None, option("N", "The endpoint's rate limit. Calls are paced to stay under it.")]


@app.command()
def add(
    ctx: typer.Context,
    suite: SuiteName,
    name: NameToAdd,
    base_url: BaseUrl = None,
    api_key_env: KeyVariable = None,
    api: Api = None,
    headers: Headers = None,
    params: Params = None,
    prices: Prices = None,
    requests_per_minute: Limit = None,
    tokens_per_minute: Limit = None,
    message: Message = None,
    as_json: AsJson = False,
) -> None:
    """Add a model endpoint that chat targets and judges can use."""
    settings = drop_none(
        name=name,
        base_url=base_url,
        api_key_env=api_key_env,
        api=api,
        headers=parse_headers(headers or ()),
        params=_params(params),
        prices=_prices(prices),
        requests_per_minute=requests_per_minute,
        tokens_per_minute=tokens_per_minute,
    )
    print_edit(open_workspace(ctx).connections.add(suite, ConnectionSpec.parse(settings), message=message), as_json)


@app.command()
def edit(
    ctx: typer.Context,
    suite: SuiteName,
    name: Name,
    base_url: BaseUrl = None,
    api_key_env: KeyVariable = None,
    api: Api = None,
    headers: Headers = None,
    params: Params = None,
    prices: Prices = None,
    requests_per_minute: Limit = None,
    tokens_per_minute: Limit = None,
    unset: Unset = None,
    new_name: NewName = None,
    message: Message = None,
    as_json: AsJson = False,
) -> None:
    """Change a connection. Settings that you don't give stay as they are.

    --unset takes a name such as api_key_env, headers.NAME, params.KEY or prices.MODEL.
    """
    workspace = open_workspace(ctx)
    old, opened = read_part(workspace, workspace.connections, suite, name)
    settings = merge_settings(
        drop_settings(old.model_dump(), unset),
        name=new_name,
        base_url=base_url,
        api_key_env=api_key_env,
        api=api,
        headers=parse_headers(headers or ()),
        params=_params(params),
        prices=_prices(prices),
        requests_per_minute=requests_per_minute,
        tokens_per_minute=tokens_per_minute,
    )
    spec = ConnectionSpec.parse(settings)
    print_edit(workspace.connections.edit(suite, name, spec, opened=opened, message=message), as_json)


@app.command()
def remove(ctx: typer.Context, suite: SuiteName, name: Name, message: Message = None, as_json: AsJson = False) -> None:
    """Remove a connection that nothing uses."""
    print_edit(open_workspace(ctx).connections.remove(suite, name, message=message), as_json)


@app.command("list")
def list_(ctx: typer.Context, suite: SuiteName, at: At = None, as_json: AsJson = False) -> None:
    """List a suite's connections."""
    print_list(open_workspace(ctx).connections.list(suite, at=at), as_json, "connection add")


@app.command()
def test(
    ctx: typer.Context,
    suite: SuiteName,
    name: Name,
    model: Annotated[
        str | None, option("--model MODEL", "The model to call. Default: the first that the suite uses on it.")
    ] = None,
    embedding: Annotated[
        bool | None, option("--embedding/--chat", "The type of request. Default: inferred from the suite or the model.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Send one small request to check that the endpoint, the key and a model work."""
    report = open_workspace(ctx).connections.test(suite, name, model=model, embedding=embedding)
    print_result(report.as_json(), f"{'✓' if report.works else '✗'} {report}", as_json)
    if not report.works:
        raise typer.Exit(UNFINISHED if report.problem in ("unreachable", "unavailable") else FAILED)


def _prices(typed: list[str] | None) -> dict[str, dict[str, float]]:
    return {model: parse_price(model, text) for model, text in parse_pairs(typed, "--price", "MODEL=IN,OUT").items()}


def _params(typed: list[str] | None) -> dict[str, Json]:
    return {key: parse_param(text) for key, text in parse_pairs(typed, "--param").items()}

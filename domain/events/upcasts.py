"""Functions that upgrade a stored event's fields from one version of its type to the next."""

from evaltrail.domain.scoring.requests import is_outage
from evaltrail.domain.text.jsontext import Json


def fields_added(values: dict[str, Json]) -> dict[str, Json]:
    """Return a stored event's fields unchanged. It is the upgrade to a version that only added optional fields."""
    return values


def outage_derived(values: dict[str, Json]) -> dict[str, Json]:
    """Upgrade version 1 of `TrialExecuted`, deriving `outage` from the last attempt of a `chat` or `http` call.

    If the trace was erased or is not loaded, `outage` stays unknown.
    """
    match values:
        case {"erred": True, "exchange": {"calls": [*_, {"status": int(status)} as last]}}:
            outage = is_outage(status, last.get("response"))
        case {"erred": True, "exchange": {"calls": [*_, {"error": str(problem)}]}}:
            # Version 1 kept only this text. These words began it where a reply came, but was too large or unreadable.
            outage = not problem.startswith("sent a reply ")
        case _:
            outage = False
    return values | {"outage": True} if outage else values


def connections_completed(values: dict[str, Json]) -> dict[str, Json]:
    """Upgrade version 1 of `SuiteBaseRecorded`, so that applying the same file again still changes nothing."""
    if not (base := values.get("base")):
        return values
    added: dict[str, Json] = {"api": None, "headers": {}, "params": {}}
    return values | {"base": base | {"connections": {id: each | added for id, each in base["connections"].items()}}}


def defaults_added(values: dict[str, Json]) -> dict[str, Json]:
    """Upgrade version 2 of `SuiteBaseRecorded`, which had no default judge and no target's `answer`."""
    if not (base := values.get("base")):
        return values
    targets = {id: each | {"answer": None} for id, each in base["targets"].items()}
    return values | {"base": base | {"targets": targets, "judge": None}}


def conversations_added(values: dict[str, Json]) -> dict[str, Json]:
    """Upgrade version 3 of `SuiteBaseRecorded`, whose targets had no `conversation`."""
    if not (base := values.get("base")):
        return values
    targets = {id: each | {"conversation": None} for id, each in base["targets"].items()}
    return values | {"base": base | {"targets": targets}}


def checks_added(values: dict[str, Json]) -> dict[str, Json]:
    """Upgrade version 1 of `CaseBaseRecorded`, so that applying the same file again still changes nothing."""
    return values | {"base": values["base"] | {"checks": []}} if values.get("base") else values

"""`Workspace.connections`, which edits and tests a suite's connections to model endpoints."""

from __future__ import annotations

import builtins
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

from evaltrail.domain.errors import Refused
from evaltrail.domain.suite.model import Suite, named
from evaltrail.domain.text.jsontext import Json, valid_text
from evaltrail.engine.api.parts import Parts
from evaltrail.engine.calls.model_uses import model_uses
from evaltrail.engine.project.project import Project
from evaltrail.engine.project.specs import ConnectionSpec

if TYPE_CHECKING:
    from evaltrail.engine.calls.models.diagnosis import Problem


@dataclass(frozen=True)
class ConnectionReport:
    """The result of testing a connection. `problem` is None if the request succeeded."""

    connection: str
    model: str
    embedding: bool
    problem: Problem | None
    message: str
    hint: str | None
    seconds: float

    @property
    def works(self) -> bool:
        return self.problem is None

    def as_json(self) -> Json:
        return {"works": self.works, **asdict(self)}

    def __str__(self) -> str:
        return f"{self.message} {self.hint}" if self.hint else self.message


class Connections(Parts[ConnectionSpec]):
    """Reads, edits and tests a suite's connections to OpenAI-compatible endpoints."""

    def __init__(self, project: Project) -> None:
        super().__init__(project, "connections")

    def models(self, suite: str, name: str) -> builtins.list[str]:
        """Return the models that the suite's targets and evaluators call on this connection."""
        return list(_models(self._suite(suite, None), name))

    def test(
        self,
        suite: str,
        name: str | None,
        *,
        model: str | None = None,
        embedding: bool | None = None,
        draft: ConnectionSpec | None = None,
        timeout: float = 30,
    ) -> ConnectionReport:
        """Test a connection with one small request, recording nothing. `draft` gives unsaved settings to test."""
        from evaltrail.engine.calls.run_loop import open_run_loop
        from evaltrail.engine.runner.launch.try_one import with_draft
        from evaltrail.engine.runner.options import RunOptions

        RunOptions.parse({"timeout": timeout})  # The timeout has the same limits as in a run.
        found = self._suite(suite, None)
        used = _models(found, name)
        if draft:
            found, name = with_draft(self._project, found, draft, name)[0], draft.name
        name = named(found.connections, name or "", "connection").name
        if not (model := valid_text(model or "").strip() or next(iter(used), None)):
            raise Refused(f"The suite uses no model on {name!r} yet.", "Name one, as with --model.", field="model")
        if embedding is None:
            embedding = used.get(model, "embed" in model.lower())

        from evaltrail.engine.calls.connection_test import probe_connection

        with open_run_loop(self._project, found, timeout=timeout, concurrency=1) as run_loop:
            finding = run_loop.submit(probe_connection(run_loop.services, name, model, embedding=embedding)).result()
        return ConnectionReport(name, model, embedding, **asdict(finding))


def _models(suite: Suite, connection: str | None) -> dict[str, bool]:
    """Map each model that the suite calls on this connection to whether it is used for embeddings."""
    return {use.model: use.embedding for use in model_uses(suite) if use.connection == connection}

"""The Python API: what is exported here, `Workspace` first. All other modules are internal."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from evaltrail.domain.agreement import Confusion as Confusion
    from evaltrail.domain.baselines import Baseline as Baseline
    from evaltrail.domain.baselines import BaselineVerdict as BaselineVerdict
    from evaltrail.domain.commits import Commit as Commit
    from evaltrail.domain.diff import Change as Change
    from evaltrail.domain.diff import Diff as Diff
    from evaltrail.domain.diff import Difference as Difference
    from evaltrail.domain.errors import Conflict as Conflict
    from evaltrail.domain.errors import EvaltrailError as EvaltrailError
    from evaltrail.domain.errors import Refused as Refused
    from evaltrail.domain.errors import Unfinished as Unfinished
    from evaltrail.domain.evaluation import Outcome as Outcome
    from evaltrail.domain.explaining.explanation import Cause as Cause
    from evaltrail.domain.explaining.explanation import CitedOperation as CitedOperation
    from evaltrail.domain.explaining.explanation import Explanation as Explanation
    from evaltrail.domain.explaining.explanation import MovedCase as MovedCase
    from evaltrail.domain.histogram import Histogram as Histogram
    from evaltrail.domain.jsontext import Json as Json
    from evaltrail.domain.latencies import Latency as Latency
    from evaltrail.domain.ranking import Ranking as Ranking
    from evaltrail.domain.ranking import Standing as Standing
    from evaltrail.domain.spending import Spending as Spending
    from evaltrail.domain.summary import MetricSummary as MetricSummary
    from evaltrail.domain.summary import TargetSummary as TargetSummary
    from evaltrail.domain.values import Value as Value
    from evaltrail.domain.verdicts import RateComparison as RateComparison
    from evaltrail.domain.verdicts import SameRules as SameRules
    from evaltrail.engine.backup import Backup as Backup
    from evaltrail.engine.blaming import Blame as Blame
    from evaltrail.engine.bundles.importing import Import as Import
    from evaltrail.engine.comparing.changes import CaseChange as CaseChange
    from evaltrail.engine.comparing.changes import CaseListing as CaseListing
    from evaltrail.engine.comparing.changes import ComparedCase as ComparedCase
    from evaltrail.engine.comparing.comparison import Comparison as Comparison
    from evaltrail.engine.comparing.metrics import MetricComparison as MetricComparison
    from evaltrail.engine.comparing.sides import SideRef as SideRef
    from evaltrail.engine.editor import Edit as Edit
    from evaltrail.engine.erasure.pruning import Pruning as Pruning
    from evaltrail.engine.erasure.redacting import Redaction as Redaction
    from evaltrail.engine.moments import At as At
    from evaltrail.engine.naming import NameSuggestion as NameSuggestion
    from evaltrail.engine.nouns.cases import Cases as Cases
    from evaltrail.engine.nouns.cases import CaseView as CaseView
    from evaltrail.engine.nouns.cases import Layout as Layout
    from evaltrail.engine.nouns.connections import ConnectionReport as ConnectionReport
    from evaltrail.engine.nouns.connections import Connections as Connections
    from evaltrail.engine.nouns.evaluators import Evaluators as Evaluators
    from evaltrail.engine.nouns.history import History as History
    from evaltrail.engine.nouns.history import OperationDetail as OperationDetail
    from evaltrail.engine.nouns.history import OperationFilter as OperationFilter
    from evaltrail.engine.nouns.history import OperationView as OperationView
    from evaltrail.engine.nouns.parts import Parts as Parts
    from evaltrail.engine.nouns.rag import Rag as Rag
    from evaltrail.engine.nouns.reviews import Reviews as Reviews
    from evaltrail.engine.nouns.runs import Runs as Runs
    from evaltrail.engine.nouns.sources import Sources as Sources
    from evaltrail.engine.nouns.suites import Suites as Suites
    from evaltrail.engine.nouns.suites import SuiteView as SuiteView
    from evaltrail.engine.nouns.targets import Targets as Targets
    from evaltrail.engine.nouns.trials import TrialFilter as TrialFilter
    from evaltrail.engine.nouns.trials import Trials as Trials
    from evaltrail.engine.rag.request import RagOptions as RagOptions
    from evaltrail.engine.rag.request import RagResult as RagResult
    from evaltrail.engine.reports.comparison_file import ComparisonExport as ComparisonExport
    from evaltrail.engine.reports.exporting import Export as Export
    from evaltrail.engine.reviews.views import Agreement as Agreement
    from evaltrail.engine.reviews.views import CorrectedRate as CorrectedRate
    from evaltrail.engine.reviews.views import Disagreement as Disagreement
    from evaltrail.engine.reviews.views import EvaluatorAgreement as EvaluatorAgreement
    from evaltrail.engine.reviews.views import LabelImport as LabelImport
    from evaltrail.engine.reviews.views import Queue as Queue
    from evaltrail.engine.reviews.views import Sample as Sample
    from evaltrail.engine.running.estimate import Estimate as Estimate
    from evaltrail.engine.running.estimate import Forecast as Forecast
    from evaltrail.engine.running.references import RunRef as RunRef
    from evaltrail.engine.running.request import RescoreOptions as RescoreOptions
    from evaltrail.engine.running.request import ResumeOptions as ResumeOptions
    from evaltrail.engine.running.request import RunOptions as RunOptions
    from evaltrail.engine.running.run_view import Interrupted as Interrupted
    from evaltrail.engine.running.run_view import RunOrigin as RunOrigin
    from evaltrail.engine.running.run_view import RunOutput as RunOutput
    from evaltrail.engine.running.run_view import RunView as RunView
    from evaltrail.engine.running.trial_view import Check as Check
    from evaltrail.engine.running.trial_view import Label as Label
    from evaltrail.engine.running.trial_view import TrialDetail as TrialDetail
    from evaltrail.engine.running.trial_view import TrialView as TrialView
    from evaltrail.engine.specs import ColumnSpec as ColumnSpec
    from evaltrail.engine.specs import ConnectionSpec as ConnectionSpec
    from evaltrail.engine.specs import EvaluatorSpec as EvaluatorSpec
    from evaltrail.engine.specs import FeedSpec as FeedSpec
    from evaltrail.engine.specs import GateSpec as GateSpec
    from evaltrail.engine.specs import LinkSpec as LinkSpec
    from evaltrail.engine.specs import OutputSpec as OutputSpec
    from evaltrail.engine.specs import Overlay as Overlay
    from evaltrail.engine.specs import Price as Price
    from evaltrail.engine.specs import SourceSpec as SourceSpec
    from evaltrail.engine.specs import TableSpec as TableSpec
    from evaltrail.engine.specs import TargetSpec as TargetSpec
    from evaltrail.engine.suitefile.applying import ApplyPreview as ApplyPreview
    from evaltrail.engine.tables.preview import ImportPreview as ImportPreview
    from evaltrail.engine.workspace import Workspace as Workspace
    from evaltrail.eventstore.log import Advance as Advance
    from evaltrail.eventstore.queries.trials import TrialKey as TrialKey
    from evaltrail.eventstore.verification import Verification as Verification

# Names load on first use, so that importing one module of the engine doesn't import them all.
_EXPORTS = {
    "domain.agreement": "Confusion",
    "domain.baselines": "Baseline BaselineVerdict",
    "domain.commits": "Commit",
    "domain.diff": "Change Diff Difference",
    "domain.errors": "Conflict EvaltrailError Refused Unfinished",
    "domain.evaluation": "Outcome",
    "domain.explaining.explanation": "Cause CitedOperation Explanation MovedCase",
    "domain.histogram": "Histogram",
    "domain.jsontext": "Json",
    "domain.latencies": "Latency",
    "domain.ranking": "Ranking Standing",
    "domain.spending": "Spending",
    "domain.summary": "MetricSummary TargetSummary",
    "domain.values": "Value",
    "domain.verdicts": "RateComparison SameRules",
    "engine.backup": "Backup",
    "engine.blaming": "Blame",
    "engine.bundles.importing": "Import",
    "engine.comparing.changes": "CaseChange CaseListing ComparedCase",
    "engine.comparing.comparison": "Comparison",
    "engine.comparing.metrics": "MetricComparison",
    "engine.comparing.sides": "SideRef",
    "engine.editor": "Edit",
    "engine.erasure.pruning": "Pruning",
    "engine.erasure.redacting": "Redaction",
    "engine.moments": "At",
    "engine.naming": "NameSuggestion",
    "engine.nouns.cases": "CaseView Cases Layout",
    "engine.nouns.connections": "ConnectionReport Connections",
    "engine.nouns.evaluators": "Evaluators",
    "engine.nouns.history": "History OperationDetail OperationFilter OperationView",
    "engine.nouns.parts": "Parts",
    "engine.nouns.rag": "Rag",
    "engine.nouns.reviews": "Reviews",
    "engine.nouns.runs": "Runs",
    "engine.nouns.sources": "Sources",
    "engine.nouns.suites": "SuiteView Suites",
    "engine.nouns.targets": "Targets",
    "engine.nouns.trials": "TrialFilter Trials",
    "engine.rag.request": "RagOptions RagResult",
    "engine.reports.comparison_file": "ComparisonExport",
    "engine.reports.exporting": "Export",
    "engine.reviews.views": "Agreement CorrectedRate Disagreement EvaluatorAgreement LabelImport Queue Sample",
    "engine.running.estimate": "Estimate Forecast",
    "engine.running.references": "RunRef",
    "engine.running.request": "RescoreOptions ResumeOptions RunOptions",
    "engine.running.run_view": "Interrupted RunOrigin RunOutput RunView",
    "engine.running.trial_view": "Check Label TrialDetail TrialView",
    "engine.specs": (
        "ColumnSpec ConnectionSpec EvaluatorSpec FeedSpec GateSpec LinkSpec "
        "OutputSpec Overlay Price SourceSpec TableSpec TargetSpec"
    ),
    "engine.suitefile.applying": "ApplyPreview",
    "engine.tables.preview": "ImportPreview",
    "engine.workspace": "Workspace",
    "eventstore.log": "Advance",
    "eventstore.queries.trials": "TrialKey",
    "eventstore.verification": "Verification",
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names.split()}

if not TYPE_CHECKING:
    __all__ = list(_HOMES)

    def __dir__() -> list[str]:
        return __all__

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"evaltrail.{_HOMES[name]}"), name)

"""What the start form says of a run's calls to models, before any is made."""

from collections.abc import Collection

from evaltrail.domain.evaluators.registry import evaluator_kind
from evaltrail.domain.wording import counted
from evaltrail.engine import SuiteView


def model_calls(suite: SuiteView, targets: Collection[str], trials_each: int) -> str:
    """Empty where the run calls no model itself. What users' own code calls is not known here."""
    chats = sum(target.kind == "chat" for target in suite.targets if target.name in targets)
    judges = [evaluator for evaluator in suite.evaluators if evaluator_kind(evaluator.kind).paid]
    judged = sum(target in (judge.targets or targets) for judge in judges for target in targets)
    counts = {"by targets": chats * trials_each, "by judges": judged * trials_each}
    if not (total := sum(counts.values())):
        return ""
    shares = [f"{count:,} {who}" if count < total else who for who, count in counts.items() if count]
    return f"This may cost money: about {counted(total, 'model call')}{',' * (len(shares) > 1)} {' and '.join(shares)}."

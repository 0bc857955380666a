"""Renders the pairwise judgings of a comparison's two sides as Markdown."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from evaltrail.engine.analysis.preferences import preference_wording as wording
from evaltrail.engine.export.reports.markdown_text import Block, code
from evaltrail.engine.export.reports.preferred import ReportedPreference


def preference_blocks(found: Sequence[ReportedPreference], marks: Mapping[str, str]) -> Iterator[Block]:
    """Yield one block for each judging. `marks` has the symbol of each verdict."""
    for each in found:
        old, new = each.preference.targets
        result = replace(each.preference, targets=(code(old), code(new)))
        verdict = f"{marks[result.verdict]} {result.verdict.capitalize()}: {wording.verdict_reason(result)}"
        lines = [*wording.evidence(result), *wording.judge_checks(result)]
        lines += [f"⚠️ {line}" for line in wording.caveats(result, code)]
        lines += [f"{label}: {code(text, 500)}" for label, text in wording.settings(result).items()]
        listed = "\n".join(f"- {line}" for line in lines)
        yield Block(f"**Pairwise judging.** {verdict}\n\n{listed}", "pairwise judging")

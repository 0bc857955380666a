"""Parses a target's templates in the syntax that it chose."""

from functools import lru_cache
from typing import NamedTuple

from evaltrail.engine.calls.targets.prompts.templates import BracesTemplate, TargetTemplate


class TemplateRules(NamedTuple):
    """The syntax of a target's templates, and the names of its own filters."""

    is_jinja: bool
    filters: frozenset[str]

    def parse(self, text: str, *, has_env: bool = False) -> TargetTemplate:
        """Return a template, or raise Refused. `has_env` is for a URL or a header, whose ends are stripped."""
        return _parse(self, text.strip() if has_env else text, has_env)


def has_jinja_tag(text: str) -> bool:
    return any(tag in text for tag in ("{{", "{%", "{#"))


@lru_cache(maxsize=1024)
def _parse(rules: TemplateRules, text: str, has_env: bool) -> TargetTemplate:
    if not rules.is_jinja:
        return BracesTemplate(text)
    from evaltrail.engine.calls.targets.prompts.jinja_templates import JinjaTargetTemplate  # jinja2 is slow to import.

    return JinjaTargetTemplate(text, rules.filters, has_env=has_env)

"""Fits a run within the system's limit on open files, which is only 256 by default on macOS."""

import os
import resource
from contextlib import suppress

from evaltrail.domain.scoring.evaluators.registry import stored_evaluator_kind
from evaltrail.domain.scoring.transforms import has_code
from evaltrail.domain.suite.model import Suite
from evaltrail.engine.calls.targets.registry import stored_target_kind

_PER_PROCESS = 5
"""The descriptors that a command or a worker holds here: its three pipes, its group's pipe, and one to wait on it."""
_SPARE = 40
"""The descriptors for the log, the writer process, the event loop, and a process that is being started."""
_MACOS_OPEN_MAX = 10_240
"""A soft limit that macOS accepts. It reports no hard limit, but refuses a soft one above a kernel setting."""


def fit_concurrency(suite: Suite, concurrency: int) -> int:
    """Raise this process's soft limit to suit the concurrency, and return the concurrency that the limit allows."""
    targets = [stored_target_kind(target.kind) for target in suite.targets]
    evaluators = [stored_evaluator_kind(evaluator.kind) for evaluator in suite.evaluators_and_checks()]
    programs = sum(stored_target_kind(target.kind).runs_project_code(target.options) for target in suite.targets)
    functions = sum(kind.needs_io and not kind.paid for kind in evaluators)
    functions += sum(has_code(part.transform) for part in suite.targets + suite.evaluators)
    # Each service keeps its sockets open between calls, while all targets share one number of processes.
    services = sum(kind.calls_out and not kind.needs_project_files for kind in targets)
    services += sum(kind.paid for kind in evaluators)
    services += bool(suite.judge)  # A new run's checks aren't known yet, and most that call out ask this judge.
    per_call = services + _PER_PROCESS * (bool(programs) + bool(functions))
    if not per_call:
        return concurrency
    fixed = _count_open() + _SPARE + _PER_PROCESS * (programs + functions)
    # Workers inherit the limit, and the user's code in them opens files too.
    limit = _raise_limit(2 * (fixed + per_call * concurrency))
    return max(1, min(concurrency, (limit - fixed) // per_call))


def _count_open() -> int:
    with suppress(OSError):
        return len(os.listdir("/dev/fd"))
    return 0


def _raise_limit(wanted: int) -> int:
    """Raise the soft limit towards `wanted`, and return how many files may then be open."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY:
        return wanted
    wanted = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    for limit in (wanted, min(wanted, _MACOS_OPEN_MAX)):
        if limit > soft:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (limit, hard))
                return limit
    return soft

"""The field that gates a run against an earlier one."""

from evaltrail.tui.widgets.fields import TextField


def baseline_field() -> TextField:
    return TextField("baseline", "Baseline", hint="latest, RUN[:TARGET] or a .evaltrail file.", placeholder="none")

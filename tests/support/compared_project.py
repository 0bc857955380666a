"""Two runs of one suite, with a looser threshold and another target between them."""

from support.projects import close, run_suite, write_suite

HOSTILE = "@octocat <img src=x>\n\n# [/] `x` | \x1b[31m"


def write_version(folder, column, at_most, regressions=2, target="bot"):
    def case(name, old, new):
        return {"name": name, "values": {"expected": "within 30 days", "old": old, "new": new}}

    cases = [case("steady", "within 30 days", "within 30 days"), case("typo", "within 30 dais", "within 30 dais")]
    cases += [
        case(f"late {n}", "within 30 days", f"within ninety days {HOSTILE * (n == 0)}") for n in range(regressions)
    ]
    return write_suite(
        folder,
        cases=cases,
        targets=[{"name": target, "kind": "recorded", "inputs": {"output": f"case.{column}"}}],
        evaluators=[close(at_most)],
    )


def write_two_runs(folder, **shape):
    """Make two runs. Operation 3 loosens a threshold so `typo` passes, and operation 4 makes the `late` cases fail."""
    with write_version(folder, "old", 0, **shape) as workspace:
        run_suite(workspace)
    for column, message in (("old", "too strict"), ("new", "try @new")):
        with write_version(folder, column, 1, **shape) as workspace:
            workspace.suites.apply(folder / "suite.json", message=message)
    workspace = write_version(folder, "new", 1, **shape)
    run_suite(workspace)
    return workspace

"""A suite with categories and tags, whose second run has the same pass rate as its first but one broken category."""

from support.projects import MATCH, run_suite, write_suite

CATEGORIES = "billing", "shipping", "account", "returns"
COLUMNS = {"tags": "list[string]", "meta": "json"}


def sliced_cases():
    """Return 50 cases. Nine of billing's twelve regress, three of each other category improve, and two have none."""
    cases = []
    for number in range(50):
        category, within = (CATEGORIES[number % 4], number // 4) if number < 48 else (None, 11)
        was, now = (True, within >= 9) if category == "billing" else (within >= 3, True)
        values = {
            "question": f"Question {number}?",
            "category": category,
            "tags": ["short"] * (within % 2) + ["polite"] * (within % 3 == 0),
            "meta": {"language": "de" if within % 4 == 1 else "en", "id": number},
            "expected": "right",
            "old": "right" if was else "wrong",
            "new": "right" if now else "wrong",
        }
        cases.append({"name": f"{category or 'other'} {number}", "values": values})
    return cases


def run_version(folder, output, cases, options=None, **suite):
    """Run the cases with the outputs in the column `output`, and return the Workspace."""
    targets = [{"name": "bot", "kind": "recorded", "inputs": {"output": f"case.{output}"}}]
    settings = {"columns": COLUMNS, "targets": targets, "evaluators": [MATCH], "gate": {"min_pass_rate": 0}} | suite
    workspace = write_suite(folder, cases=cases, **settings)
    run_suite(workspace, **(options or {}))
    return workspace


def write_sliced_runs(folder, cases=None):
    cases = cases or sliced_cases()
    run_version(folder, "old", cases).close()
    return run_version(folder, "new", cases, {"baseline": "1"})

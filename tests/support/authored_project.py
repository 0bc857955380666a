"""A project in git with a suite file, a source, a `$file` text and code, all first committed by `author-a`."""

from support.git import commit, commit_edit, git

FILES = {
    "suite.yaml": """\
name: support
cases:
  - {name: inline, values: {question: hello, expected: hello}}
sources:
  - {name: rows, path: cases.csv, key: id}
targets:
  - {name: bot, kind: python, options: {function: "bot.py:answer"}}
evaluators:
  - name: close
    kind: levenshtein
    inputs: {expected: case.expected}
    objectives: {distance: {at_most: 0}}
  - name: wordy
    kind: regex_match
    options: {pattern: {$file: pattern.txt}}
""",
    "cases.csv": "id,question,expected\ntypo,colour,color\nrefund,refund,refund\nlate,late,late\n",
    "pattern.txt": ".+",
    "bot.py": "from style import styled\n\n\ndef answer(question):\n    return styled(question)\n",
    "style.py": "def styled(text):\n    return text\n",
    ".gitignore": "__pycache__\n*.evaltrail\n",
}
HOSTILE_SUBJECT = "Allow [/] <img src=x> @octocat `a` | typo"


def write_files(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in FILES.items():
        (folder / name).write_text(text, "utf-8")
    return folder


def new_repository(folder, subfolder="."):
    """Create a git repository with the project in `subfolder`, and return the project's folder."""
    project = write_files(folder / subfolder)
    git(folder, "init", "--quiet", "--initial-branch=main")
    commit(folder, "author-a", "Add the suite")
    return project


def clone(origin, folder, *options):
    git(origin, "clone", "--quiet", *options, f"file://{origin}", folder)
    return folder


def loosen(project, author="author-b", subject="Allow a typo"):
    """Commit a looser threshold that makes the case `typo` pass."""
    return commit_edit(project / "suite.yaml", "at_most: 0", "at_most: 1", author, subject)


def break_code(project, author="author-c"):
    """Commit a code change that makes the case `late` fail."""
    return commit_edit(project / "style.py", "return text", 'return text.replace("late", "?????")', author, "Restyle")

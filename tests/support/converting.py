"""A folder with a promptfoo configuration, which is converted and run."""

import json

from ruamel.yaml import YAML

from evaltrail.engine import Workspace


class Converted:
    def __init__(self, folder, config, files=None, output="suite.yaml"):
        """`config` and each of `files` is a text, or data that is written as JSON."""
        self.folder = folder
        config = config if isinstance(config, str) else {"prompts": ["{{say}}"], "providers": ["echo"]} | config
        for name, content in {"promptfooconfig.yaml": config, **(files or {})}.items():
            self.write(name, content)
        with Workspace(folder) as workspace:
            self.report = workspace.suites.convert(output=output)
        self.text = (folder / output).read_text()
        self.suite = YAML(typ="safe", pure=True).load(self.text)
        self.problems = [each.problem for each in self.report.unconverted]

    def write(self, name, content):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(content if isinstance(content, str) else json.dumps(content, indent=1))

    def run(self):
        """Return the trials of a new run, in the order of the cases and then the targets."""
        with Workspace(self.folder) as workspace:
            return list(workspace.trials.list(workspace.runs.start(self.report.file).id))

    def outcomes(self):
        return [trial.outcome for trial in self.run()]

    def outputs(self):
        return [trial.error or trial.output for trial in self.run()]


def saying(text, *assertions, **more):
    """Return a test whose output, from `echo`, is `text`."""
    return {"vars": {"say": text}, "assert": list(assertions), **more}

import random

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from evaltrail.engine.project.yaml_parsing.yaml_runs import RunReader, RunScanner

PIECES = [*[" ", " some words", "é1"] * 8, *"\t\n\r:#,?[]{}'\"-\ufeff\x85", "\n  ", "\r\n  ", "\\n", "\\", "---", ": "]
FRAMES = ["k: a%s\nz: 1", 'k: "%s"\nz: 1', "k: '%s'", "{k: a%s, z: 1}", "k: |\n  %s\nz: 1", "a%s"]


def events(text, **parts):
    yaml = YAML(typ="safe", pure=True)
    vars(yaml).update(parts)
    try:
        return [(repr(each), each.start_mark.line, each.end_mark.column) for each in yaml.parse(text)]
    except YAMLError as error:
        return str(error)


def test_reading_in_runs_gives_the_values_places_and_errors_of_reading_by_character():
    chance = random.Random(4)
    for frame in FRAMES * 60:
        text = frame % "".join(chance.choices(PIECES, k=chance.randrange(14)))
        assert events(text, Reader=RunReader, Scanner=RunScanner) == events(text), text

"""The manual agrees with the code, and with itself."""

import re
from functools import cache

import reference
from limits import LIMITS

from support.manual import PAGES, ROOT, prose


def test_the_generated_pages_are_current():
    stale = [name for name, text in reference.pages().items() if (reference.DOCS / name).read_text() != text]
    assert not stale, "Run `make docs`."


def test_every_command_argument_and_option_has_help():
    bare = [
        (name, each.name)
        for name, command in reference.every_command()
        for each in (command, *command.params)
        if not each.help
    ]
    assert not bare


def test_every_kind_and_parameter_has_help():
    for kind in (*reference.TARGETS.values(), *reference.EVALUATORS.values()):
        assert kind.summary(), kind
        assert all(parameter.help for parameter in kind.parameters().values()), kind


def test_every_maximum_in_the_code_is_among_the_limits():
    maxima = {
        f"{'.'.join(file.relative_to(ROOT).with_suffix('').parts)}:{name}"
        for layer in ("domain", "eventstore", "engine")
        for file in (ROOT / layer).rglob("*.py")
        for name in re.findall(r"^(MAX_\w+) = ", file.read_text(), re.MULTILINE)
    }
    assert maxima
    assert not maxima - {row.constant for rows in LIMITS.values() for row in rows}, "Add it to scripts/limits.py."


@cache
def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    for link in re.findall(r"(?<!\\)\]\((?!https?:)([^)]+)\)", re.sub(r"`[^`]*`", "", prose(page))):
        file, _, anchor = link.partition("#")
        yield (page.parent / file).resolve() if file else page, anchor


def test_every_link_leads_to_a_file_and_a_heading():
    broken = [
        (page.name, file.name, anchor)
        for page in PAGES
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert not broken


def test_the_readme_lists_every_page():
    readme, *others = PAGES
    listed = {file for file, _ in links(readme)}
    assert not [page.name for page in others if page.resolve() not in listed]


def test_the_readmes_figures_are_those_of_the_benchmarks():
    section = prose(PAGES[0]).partition("## Speed and limits")[2].partition("##")[0]
    figures = re.findall(r"[\d.,]+ (?:s|MB|cases)\b", section)
    assert figures
    assert not [figure for figure in figures if figure not in (ROOT / "benchmarks/README.md").read_text()]


def test_the_architecture_page_names_only_code_that_exists():
    page = prose(ROOT / "docs/architecture.md")
    paths = re.findall(r"`((?:domain|eventstore|engine|presentation|tui|cli|tests)/[\w/.]*)`", page)
    assert not [path for path in paths if not (ROOT / path).exists()]
    for name, path in re.findall(r"`([\w.]+)` in\s`([\w/]+\.py)`", page):
        assert all(re.search(rf"\b{part}\b", (ROOT / path).read_text()) for part in name.split(".")), name
    packages = {f"{each.parent.relative_to(ROOT)}/" for each in ROOT.glob("[de]*/*/__init__.py")}
    assert {each for each in packages if not each.startswith("eventstore")} <= set(paths)

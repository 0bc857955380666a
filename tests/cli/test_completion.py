"""What Tab offers."""

import shlex

import pytest

from support.cli import ok


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("completion")
    for command in (
        "suite create shop",
        "case add shop one --value answer=yes",
        "case add shop 'one $(date)' --value answer=yes",
        "target add shop old --kind recorded --input output=case.answer",
        "evaluator configure shop same --kind string_match --option expected=yes",
        "run start shop",
        "target edit shop old --name new",
    ):
        ok(folder, *shlex.split(command))
    (folder / "suite.yaml").touch()
    return folder


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("suite show ", "shop"),
        ("suite create ", ""),
        ("run start s", "shop suite.yaml"),
        ("run start shop --target ", "new"),
        ("run results 1 --target ", "old"),
        ("run results --target ", "old"),
        ("run results 2 --target ", ""),
        ("run results --outcome f", "failed"),
        ("run compare 1 ", "latest 1"),
        ("run show shop@", "shop@latest"),
        ("target edit shop ", "new"),
        ("target add shop ", ""),
        ("target add shop x --kind py", "python"),
        ("target edit missing ", ""),
        ("evaluator remove shop ", "same"),
        ("evaluator kinds exact", "exact_match"),
        ("case show shop o", "one"),
        ("review label 1 ", "one"),
    ],
)
def test_tab_offers_the_names_that_fit_and_need_no_quotes(project, monkeypatch, capsys, typed, offered):
    from evaltrail.cli.main import execute

    words = ["evaltrail", "-C", str(project), *typed.split(" ")]
    monkeypatch.setenv("_EVALTRAIL_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", shlex.join(words))
    monkeypatch.setenv("COMP_CWORD", str(len(words) - 1))
    with pytest.raises(SystemExit):
        execute([])
    assert capsys.readouterr().out.split() == offered.split()

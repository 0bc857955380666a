import pytest

from support.pytest_project import ANSWERS, PytestProject


@pytest.fixture
def project(tmp_path, monkeypatch):
    return PytestProject(tmp_path / "project", monkeypatch)


@pytest.fixture
def answers(project):
    """A project with seven passing tests, which have been run once."""
    project.write({"test_answers.py": ANSWERS})
    assert project.pytest().code == 0
    return project

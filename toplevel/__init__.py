"""evaltrail's Python API, which is everything that `evaltrail.engine` exports.

Importing this package imports nothing else, because pytest loads `evaltrail.pytest_plugin` in every test run.
PYTEST_DONT_REWRITE: these words keep pytest from warning if a program imports evaltrail and then calls `pytest.main`.
"""

# `from evaltrail import cli` asks for an attribute first, and only then imports the package.
_PACKAGES = ("cli", "domain", "engine", "eventstore", "presentation", "pytest_plugin", "tui")


def __dir__() -> list[str]:
    return dir(__import__("evaltrail.engine").engine)


def __getattr__(name: str) -> object:
    if name == "__all__":
        return __dir__()
    if name.startswith("_") or name in _PACKAGES or name not in __dir__():
        raise AttributeError(f"module 'evaltrail' has no attribute {name!r}")
    return getattr(__import__("evaltrail.engine").engine, name)

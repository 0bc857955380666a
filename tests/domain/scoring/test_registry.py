from importlib import import_module
from pkgutil import walk_packages

from evaltrail.domain.scoring import evaluators
from evaltrail.domain.scoring.evaluators.base import EvaluatorKind
from evaltrail.domain.scoring.evaluators.registry import KINDS


def test_every_evaluator_kind_in_the_package_is_registered_under_its_own_name():
    modules = [import_module(each.name) for each in walk_packages(evaluators.__path__, f"{evaluators.__name__}.")]
    classes = {each for module in modules for each in vars(module).values() if isinstance(each, type)}
    kinds = [each for each in classes if issubclass(each, EvaluatorKind) and "kind" in vars(each)]
    kinds.remove(KINDS["python"].with_options({"code": "True"}))  # It is reached through that kind's options.
    assert [KINDS.get(each.kind) for each in kinds] == kinds
    listed = sorted((each.paid, each.kind) for each in kinds if each.listed)
    assert [name for name, each in KINDS.built_in.items() if each in kinds] == [name for _, name in listed]

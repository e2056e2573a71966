"""Each step of the fold gets the receipts that it acts on."""

import ast
from pathlib import Path

import pytest

from vnxd.core import fold
from vnxd.core import receipts as r
from vnxd.core.fold import routing


def routed_functions():
    for path in sorted(Path(fold.__file__).parent.glob("*.py")):
        source = path.read_text()
        for node in (each for each in ast.parse(source).body if isinstance(each, ast.FunctionDef)):
            marked = "by_receipt" in map(ast.unparse, node.decorator_list)
            # `said` is a query, and ends by returning None.
            if marked or (f"named_by({node.name})" in source and node.name != "said"):
                yield pytest.param(node, id=f"{path.stem}.{node.name}")


@pytest.mark.parametrize("function", list(routed_functions()))
def test_a_fold_that_is_routed_by_receipt_acts_only_in_cases_that_name_their_classes(function):
    *before, match = function.body[bool(ast.get_docstring(function)) :]
    assert isinstance(match, ast.Match)
    assert ast.unparse(match.subject) == "receipt"
    for statement in before:
        assert isinstance(statement, ast.Assign)
        assert not any(isinstance(each, ast.Attribute) for each in ast.walk(statement.targets[0]))
    for case in match.cases:
        for pattern in case.pattern.patterns if isinstance(case.pattern, ast.MatchOr) else [case.pattern]:
            assert ast.unparse(pattern).startswith("r.")


def test_a_receipt_gets_the_steps_for_its_classes_and_the_unmarked_ones_in_order(monkeypatch):
    monkeypatch.setattr(routing, "_kinds_of", {})
    first, endings, last = (lambda: None), routing.only(r.DispatchEnded)(lambda: None), (lambda: None)
    steps = routing.route(first, endings, last)
    assert steps[r.DispatchFailed] == (first, endings, last)
    assert steps[r.DispatchQueued] == (first, last)


def test_no_marked_step_is_left_out_of_the_fold():
    routes = (fold._FLEET_STEPS, fold._TERMINAL_STEPS, fold._DISPATCH_STEPS, fold._LAST_STEPS)
    assert set(routing._kinds_of) <= {step for route in routes for steps in route.values() for step in steps}

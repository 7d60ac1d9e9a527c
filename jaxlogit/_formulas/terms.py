"""What a formula's text says: its two sides, and the names that its Python expressions use."""

import ast
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

import numpy as np


class Names(NamedTuple):
    values: list[str]  # in order of appearance: columns, or constants and modules of the caller's
    functions: list[str]
    in_c: list[str]  # the values that C() is applied to directly
    by_row: bool  # whether it is plain that no row's result depends on other rows


def require_formulaic() -> None:
    try:
        import formulaic  # noqa: F401
    except ImportError as error:
        raise ImportError("Formulas need formulaic, which the `formula` extra installs.") from error


def parse(text: Any, columns: Collection[str]) -> tuple[Any, Any]:
    """The response's factor, and the right-hand side. "." stands for the rest of `columns`."""
    import formulaic

    if not isinstance(text, str):
        raise TypeError(f"formula must be text such as 'y ~ age + sex', but is a {type(text).__name__}.")
    try:
        parsed: Any = formulaic.Formula(text, _context={"__formulaic_variables_available__": list(columns)})
    except (formulaic.errors.FormulaicError, SyntaxError) as error:
        raise ValueError(f"formula could not be read: {_without_colour(error)}") from None
    sides: Any = getattr(parsed, "lhs", None), getattr(parsed, "rhs", None)
    left, right = sides
    if not all(isinstance(side, formulaic.SimpleFormula) for side in sides):
        raise ValueError(f"formula must have the form 'response ~ terms', without '|', but is {text!r}.")
    if len(factors := factors_of(left)) != 1 or len(left) != 1:
        raise ValueError(
            f"formula must have one response, but has {str(left)!r}. For counts, put the successes on the left "
            "and pass trials=."
        )
    return factors[0], right


def _without_colour(error: Exception) -> str:
    return " ".join(str(error).replace("\x1b[1;31m", "").replace("\x1b[0m", "").split())


def factors_of(terms: Iterable[Any]) -> list[Any]:
    factors = (factor for term in terms for factor in term.factors if factor.eval_method.value != "literal")
    return list(dict.fromkeys(factors))


def names_in(factors: Iterable[Any]) -> Names:
    from formulaic.transforms import TRANSFORMS
    from formulaic.utils.code import sanitize_variable_names

    values: list[str] = []
    functions: list[str] = []
    in_c: list[str] = []
    by_row = True
    for factor in factors:
        if factor.eval_method.value == "lookup":
            values.append(factor.expr)
            continue
        aliases: dict[str, str] = {}
        nodes = list(ast.walk(ast.parse(sanitize_variable_names(factor.expr, {}, aliases), mode="eval")))
        calls = [node for node in nodes if isinstance(node, ast.Call)]
        called = [call.func for call in calls]
        values += filter(None, (_name(node, aliases) for node in nodes if node not in called))
        functions += [node.id for node in called if isinstance(node, ast.Name)]
        in_c += filter(None, (_name(call.args[0], aliases) for call in calls if call.args and _calls(call, "C")))
        reached_into = (node.value for node in nodes if isinstance(node, ast.Attribute | ast.Subscript))
        by_row &= all(ast.unparse(node) in ("np", "contr") for node in reached_into) and all(
            name in TRANSFORMS.keys() - {"lag"} or isinstance(getattr(np, name.removeprefix("np."), None), np.ufunc)
            for name in map(ast.unparse, called)
        )
    return Names(list(dict.fromkeys(values)), functions, in_c, by_row)


def _calls(node: ast.AST, function: str) -> bool:
    return isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == function


def _name(node: Any, aliases: dict[str, str]) -> str | None:
    """The name that `node` looks up, plainly or as Q("name")."""
    if _calls(node, "Q") and node.args and isinstance(node.args[0], ast.Constant):
        return str(node.args[0].value)
    return aliases.get(node.id, node.id) if isinstance(node, ast.Name) else None

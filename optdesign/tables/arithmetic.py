"""Evaluate the arithmetic in a formula exactly, without running it as code."""

from __future__ import annotations

import ast
import math
import operator
from collections.abc import Callable, Mapping
from decimal import Decimal
from fractions import Fraction
from typing import Any

MAX_DEGREE = 100
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
}


def is_rational(node: ast.expr, budget: float = MAX_DEGREE) -> bool:
    """Whether an expression is made of names, numbers, ``+ - * /`` and modest whole powers."""
    match node:
        case ast.Name():
            return True
        case ast.Constant(value=int(number) | float(number)):
            return number < math.inf
        case ast.Call(func=ast.Name(id="I"), args=[inner], keywords=[]):
            return is_rational(inner, budget)
        case ast.UnaryOp(op=op, operand=inner):
            return type(op) in _OPERATORS and is_rational(inner, budget)
        case ast.BinOp(left=base, op=ast.Pow(), right=power):
            match power.operand if isinstance(power, ast.UnaryOp) else power:
                case ast.Constant(value=int(k) | float(k)) if k <= budget and k == int(k):
                    return is_rational(power) and is_rational(base, budget / max(k, 1))
        case ast.BinOp(left=left, op=op, right=right):
            return type(op) in _OPERATORS and all(is_rational(n, budget) for n in (left, right))
    return False


def evaluate(node: ast.expr, values: Mapping[str, Any]) -> Any:
    """Evaluate an expression that :func:`is_rational` accepts on arrays of ``Fraction``.

    Examples
    --------
    >>> evaluate(ast.parse("I(0.1 * x**2)", mode="eval").body, {"x": Fraction(3)})
    Fraction(9, 10)
    """
    match node:
        case ast.Name(id=name):
            return values[name]
        case ast.Constant(value=int(number) | float(number)):
            return Fraction(Decimal(repr(number + 0)))
        case ast.Call(args=[inner]):
            return evaluate(inner, values)
        case ast.UnaryOp(op=op, operand=inner):
            return _OPERATORS[type(op)](evaluate(inner, values))
    assert isinstance(node, ast.BinOp)
    left, right = evaluate(node.left, values), evaluate(node.right, values)
    return _OPERATORS[type(node.op)](left, int(right) if isinstance(node.op, ast.Pow) else right)


def spell(value: Fraction) -> str:
    """Write a rational as a decimal if it has one, since large arrays of those read fastest.

    Examples
    --------
    >>> spell(Fraction(-3, 40)), spell(Fraction(1, 3))
    ('-75e-3', '1/3')
    """
    twos = (value.denominator & -value.denominator).bit_length() - 1
    fives = round(math.log(value.denominator >> twos, 5))
    places = max(twos, fives)
    scale, rest = divmod(10**places, value.denominator)
    return str(value) if rest or not places else f"{value.numerator * scale}e-{places}"

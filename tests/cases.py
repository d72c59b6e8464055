"""Small inputs on which plain cvxpy goes wrong, each with the right answer or the refusal."""

import json
from pathlib import Path

import optdesign as od

HARD = json.loads(Path(__file__).with_name("hard.json").read_text(encoding="utf-8"))
FINITE = [case for case in HARD if "refuse" not in case]
REFUSED = [case for case in HARD if "refuse" in case]


def hard_problem(case):
    criterion = od.RhoStar(case["theta"]) if "theta" in case else od.Minimax(case["directions"])
    return od.Problem(case["arms"], criterion)

"""The small grammars with known answers in cases.json."""

import json
import math
from contextlib import suppress
from pathlib import Path

import pytest

import pcfgkit as pk

CASES = json.loads(Path(__file__).with_name("cases.json").read_text(encoding="utf-8"))


def cases_with(key):
    return pytest.mark.parametrize(
        "case", [case for case in CASES if key in case], ids=lambda case: case["name"]
    )


def grammar_of(case):
    return pk.Grammar.from_string(case["grammar"], format=case["grammar_suffix"][1:])


def sentences_of(case):
    return case.get("sentences") or [[case["repeat"][0]] * case["repeat"][1]]


def close_to(expected, tolerance=1e-9):
    """Equal to within the tolerance times max(1, |value|), with None for a log of zero."""
    if isinstance(expected, list):
        expected = [-math.inf if value is None else value for value in expected]
    return pytest.approx(expected, rel=tolerance, abs=tolerance)


def layouts_for(grammar):
    layouts = ["sparse"]
    for layout in ("dense", "linear"):
        with suppress(pk.UsageError):
            pk.log_prob(grammar, [], layout=layout)
            layouts.append(layout)
    return layouts

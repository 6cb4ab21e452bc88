"""Public names: diagnosis and pictures."""

from pcfgkit.inference.failures import Failure, UnknownWord, diagnose
from pcfgkit.inference.health import GrammarReport, check_grammar
from pcfgkit.inference.pieces import Piece
from pcfgkit.viz.curve import curve_svg
from pcfgkit.viz.page import chart_html
from pcfgkit.viz.svg import chart_svg, tree_svg
from pcfgkit.viz.terminal import chart_text, tree_text

__all__ = [
    "Failure",
    "GrammarReport",
    "Piece",
    "UnknownWord",
    "chart_html",
    "chart_svg",
    "chart_text",
    "check_grammar",
    "curve_svg",
    "diagnose",
    "tree_svg",
    "tree_text",
]

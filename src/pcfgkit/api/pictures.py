"""Public names: diagnosis and pictures."""

from pcfgkit.viz.curve import curve_svg
from pcfgkit.viz.page import chart_html
from pcfgkit.viz.svg import chart_svg, tree_svg
from pcfgkit.viz.terminal import chart_text, tree_text

__all__ = ["chart_html", "chart_svg", "chart_text", "curve_svg", "tree_svg", "tree_text"]

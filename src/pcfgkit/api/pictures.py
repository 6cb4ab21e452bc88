"""Public names: diagnosis and pictures."""

from pcfgkit.viz.svg import chart_svg, tree_svg
from pcfgkit.viz.terminal import chart_text, tree_text

__all__ = ["chart_svg", "chart_text", "tree_svg", "tree_text"]

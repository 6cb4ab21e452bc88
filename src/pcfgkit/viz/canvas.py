"""The few SVG shapes that the pictures are made of."""

import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from html import escape

from pcfgkit.viz.labels import is_right_to_left, visible

INK, MUTED, RULE, PAPER = "#1c2733", "#5f6b7a", "#c9d1db", "#ffffff"
ACCENT, TINT, SHADE = "#14599c", "#b5d6f5", "#f6f8fa"
_FONTS = "'Noto Sans', 'Segoe UI', Helvetica, Arial, sans-serif"


def text_width(text: str, size: float) -> float:
    """Room enough in common fonts. The viewer picks the font, so this cannot be measured."""
    return size * sum(map(_ems, visible(text)))


def _ems(character: str) -> float:
    if unicodedata.category(character) in ("Mn", "Me", "Cf"):
        return 0
    if unicodedata.east_asian_width(character) in "WF" or character in "MWmw@%":
        return 1.02
    if character in ".,:;'|!ijl- ":
        return 0.36
    if character.isascii():
        return 0.76 if character.isupper() else 0.6
    return 0.8


class Canvas:
    """Styles are attributes, since a style sheet would leak into a notebook that holds the SVG."""

    def __init__(self, width: float, height: float, title: str) -> None:
        self._parts: list[str] = []
        size = f'width="{width:.0f}" height="{height:.0f}" viewBox="0 0 {width:.0f} {height:.0f}"'
        self._parts += [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="{_FONTS}" fill="{INK}">',
            f"<title>{escape(visible(title))}</title>",
        ]
        self.shape("rect", width="100%", height="100%", fill=PAPER)

    def shape(self, tag: str, **attributes: str | float) -> None:
        self._parts.append(f"<{tag}{_attributes(attributes)}/>")

    def line(self, points: Iterable[tuple[float, float]], **attributes: str | float) -> None:
        joined = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
        self.shape("polyline", points=joined, fill="none", **attributes)

    def text(
        self, x: float, y: float, text: str, size: float, anchor: str = "middle", **style: str
    ) -> None:
        """Each text is its own element, so that no script can reorder its neighbours."""
        if anchor == "middle" and is_right_to_left(text):
            style["direction"] = "rtl"
        attributes = _attributes(
            {"x": x, "y": y, "font_size": size, "text_anchor": anchor, **style}
        )
        self._parts.append(f"<text{attributes}>{escape(visible(text))}</text>")

    @contextmanager
    def group(self, **attributes: str | float) -> Iterator[None]:
        self._parts.append(f"<g{_attributes(attributes)}>")
        yield
        self._parts.append("</g>")

    def finished(self) -> str:
        return "\n".join([*self._parts, "</svg>"])


def _attributes(attributes: dict[str, str | float]) -> str:
    return "".join(
        f' {name.replace("_", "-")}="{value if isinstance(value, str) else round(value, 1)}"'
        for name, value in attributes.items()
    )

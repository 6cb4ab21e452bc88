"""The learning curve, as SVG."""

import math
from collections.abc import Iterable

from pcfgkit.errors import UsageError
from pcfgkit.viz.canvas import ACCENT, MUTED, RULE, Canvas, text_width

_WIDTH, _HEIGHT, _TOP, _BOTTOM, _RIGHT = 680, 400, 48, 344, 652
_MOST_DOTS = 60


def curve_svg(log_likelihoods: Iterable[float]) -> str:
    """The text of an SVG file that plots `fit.log_likelihoods` against the iteration."""
    logs = [float(each) for each in log_likelihoods]
    if not logs or not all(map(math.isfinite, logs)):
        raise UsageError("a learning curve needs finite values; pass a fit's log_likelihoods")
    last, low, high = len(logs) - 1, min(logs), max(logs)
    if high - low <= 1e-9 * max(abs(low), 1):  # Flat, but for rounding.
        low, high = low - 0.5, high + 0.5
    step = _round_step(high - low)
    levels = range(math.floor(low / step), math.ceil(high / step) + 1)
    decimals = max(0, -math.floor(math.log10(step)))
    labels = [f"{level * step:,.{decimals}f}".replace("-", "−") for level in levels]
    left = 48 + max(text_width(label, 12) for label in labels)

    def x_of(iteration: int) -> float:
        return left + (_RIGHT - left) * iteration / max(last, 1)

    def y_of(level: float) -> float:
        return _BOTTOM - (_BOTTOM - _TOP) * (level - levels[0]) / (len(levels) - 1)

    title = f"Log likelihood {logs[-1]:,.4f} at iteration {last:,}".replace("-", "−")
    canvas = Canvas(_WIDTH, _HEIGHT, title)
    canvas.text((left + _RIGHT) / 2, 28, title, 14, font_weight="600")
    for level, label in zip(levels, labels, strict=True):
        canvas.line([(left, y_of(level)), (_RIGHT, y_of(level))], stroke=RULE)
        canvas.text(left - 8, y_of(level) + 4, label, 12, "end", fill=MUTED)
    for iteration in range(0, last + 1, math.ceil(_round_step(max(last, 1)))):
        canvas.line([(x_of(iteration), _BOTTOM), (x_of(iteration), _BOTTOM + 5)], stroke=RULE)
        canvas.text(x_of(iteration), _BOTTOM + 20, f"{iteration:,}", 12, fill=MUTED)
    canvas.text((left + _RIGHT) / 2, _HEIGHT - 14, "iteration", 13)
    canvas.text(-(_TOP + _BOTTOM) / 2, 24, "log likelihood (nats)", 13, transform="rotate(-90)")
    points = [(x_of(iteration), y_of(log / step)) for iteration, log in enumerate(logs)]
    canvas.line(points, stroke=ACCENT, stroke_width=2, stroke_linejoin="round")
    for x, y in points if len(points) <= _MOST_DOTS else points[-1:]:
        canvas.shape("circle", cx=x, cy=y, r=3, fill=ACCENT)
    return canvas.finished()


def _round_step(extent: float) -> float:
    """1, 2 or 5 times a power of ten, which cuts the extent into at most seven."""
    power = 10.0 ** math.floor(math.log10(extent / 7))
    return next(size * power for size in (1, 2, 5, 10, 20) if 7 * size * power >= extent)

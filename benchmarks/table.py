"""The table: its rows, their targets, and how it is printed."""

import platform
import re
from pathlib import Path
from typing import NamedTuple

from llvmlite.binding import get_host_cpu_name

NOT_RUN = "not run"
COLUMNS = (
    *("Workload", "pcfgkit", "Peer", "Ratio", "First target", "Goal", "Goal met"),
    *("Two threads", "Peak memory"),
)


class Target(NamedTuple):
    first: float
    goal: float
    style: str = "{:,.1f}×"
    at_most: bool = False

    def is_met(self, ratio: float) -> bool:
        return ratio <= self.goal if self.at_most else ratio >= self.goal


class Row(NamedTuple):
    name: str
    function: str
    """As `module:function`, since a row's process must import no other row's libraries."""
    arguments: tuple[object, ...]
    target: Target


class Result(NamedTuple):
    speed: str
    peer: str
    """Its name and speed."""
    ratio: float | None
    two_threads: float
    peak_bytes: int
    notes: list[str]


_SHARE = "{:.0%}"
ROWS = [
    Row("treebank", "e_step:treebank", (), Target(100, 200)),
    Row("dense-20", "e_step:dense_20", (), Target(300, 500)),
    Row("dense-64", "e_step:dense_64", (), Target(0.4, 0.65, _SHARE)),
    *(
        Row(f"neural-{rules}/{words}", "neural:row", (words, rules == "shared"), Target(10, 25))
        for rules in ("per-sentence", "shared")
        for words in (10, 20, 40)
    ),
    Row("rank-250/20", "rank:rank_250", (20,), Target(4, 6)),
    Row("rank-250/40", "rank:rank_250", (40,), Target(4, 8)),
    Row("rank-1000/20", "rank:rank_1000", (20,), Target(0.65, 0.8, _SHARE)),
    Row("rank-1000/40", "rank:rank_1000", (40,), Target(0.65, 0.8, _SHARE)),
    *(Row(f"hmm/{states}", "hmm:row", (states,), Target(3, 10)) for states in (4, 16, 64)),
    Row("lexicon", "lexicon:row", (), Target(20, 60)),
    Row("rna", "e_step:rna", (), Target(0.25, 0.5, _SHARE)),
    Row("viterbi", "viterbi:row", (), Target(1, 2, "{:.2f}×")),
    Row("prefix", "prefix:row", (), Target(5, 2, "{:.2f}× the time", at_most=True)),
    *(
        Row(f"cliffs/{name}", "cliffs:row", (name,), Target(2, 1.3, "{:.2f}× the time", True))
        for name in ("unary", "bracket", "bracket-parse", "entropy", "k-best", "overfitted")
    ),
    Row("split-merge", "split_merge:row", (), Target(10, 20)),
]


def rows_named(name: str) -> list[Row]:
    """One row, or a family such as `neural` or `rank-250`."""
    return [row for row in ROWS if re.match(f"{re.escape(name)}($|[-/])", row.name)]


def processor() -> str:
    info = Path("/proc/cpuinfo")
    named = info.exists() and re.search(r"model name\s*: (.*)", info.read_text())
    return f"{named[1] if named else platform.machine()} ({get_host_cpu_name()})"


def line(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def heading(*columns: str) -> str:
    return f"{line(*columns)}\n{line(*['---'] * len(columns))}"


def rate(per_second: float, unit: str) -> str:
    return f"{per_second:,.0f} {unit}/s" if per_second >= 100 else f"{per_second:.3g} {unit}/s"


def megabytes(size: float) -> str:
    return f"{size / 1e6:,.0f} MB"


def row_line(row: Row, result: Result | str) -> str:
    """A string stands for a row without figures: it failed, or was not run."""
    target = row.target
    bounds = [
        "≤ " * target.at_most + re.sub(r"\.0+", "", target.style.format(bound))
        for bound in (target.first, target.goal)
    ]
    if isinstance(result, str):
        return line(row.name, result, "", result, *bounds, "", "", "")
    ratio, met = NOT_RUN, ""
    if result.ratio is not None:
        ratio = target.style.format(result.ratio)
        met = "yes" if target.is_met(result.ratio) else "no"
    costs = f"{result.two_threads:.2f}×", megabytes(result.peak_bytes)
    return line(row.name, result.speed, result.peer, ratio, *bounds, met, *costs)

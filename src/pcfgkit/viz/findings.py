"""A diagnosis in words."""

import math
from collections.abc import Iterator, Sequence

from pcfgkit.diagnosis.failures import Failure, UnknownWord
from pcfgkit.diagnosis.health import TOLERANCE, GrammarReport
from pcfgkit.diagnosis.pieces import Piece
from pcfgkit.formats.figures import power_text
from pcfgkit.model.grammar import Grammar
from pcfgkit.viz.terminal import isolated

_MOST_NAMED = 20
_MOST_WORDS = 60


def _some(names: Sequence[str], separator: str = ", ", most: int = _MOST_NAMED) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return separator.join(map(isolated, names[:most])) + rest


def grammar_lines(grammar: Grammar, report: GrammarReport) -> Iterator[str]:
    """A line per finding. Those that make `report.ok` false begin with "problem"."""
    yield (
        f"rules: {len(grammar.rules):,}; nonterminals: {len(grammar.nonterminals):,}; "
        f"words: {len(grammar.words):,}; start: {isolated(grammar.start)}"
    )
    yield f"total mass: {_mass(report)}"
    yield f"expected sentence length: {_length(report.expected_length)}"
    if report.nullable:
        yield f"can be empty: {_some(report.nullable)}"
    if report.cycles:
        groups = [f"{{{_some(group)}}}" for group in report.cycles]
        yield f"cycles that add no words: {_some(groups, ' ')}"
    yield from (f"problem: {problem}" for problem in _problems(grammar, report))
    if report.ok:
        yield "no problems found in the grammar"


def _mass(report: GrammarReport) -> str:
    log = report.log_total_mass
    return "infinite" if log == math.inf else power_text(log, 10)


def _length(length: float | None) -> str:
    if length is None:
        return "undefined"
    return "infinite" if length == math.inf else f"{length:.6g}"


def _problems(grammar: Grammar, report: GrammarReport) -> Iterator[str]:
    if report.unnormalized:
        sums = [f"{name} ({total:.10g})" for name, total in report.unnormalized.items()]
        remedy = "--normalize scales them"
        if (grammar.weights == 1).all():
            remedy = "every weight is 1, so scores count parses; --normalize makes probabilities"
        yield f"weights do not sum to 1 for {_some(sums)}; {remedy}"
    if report.undefined:
        yield f"no rules for {_some(report.undefined)}; add some, or quote the ones that are words"
    undefined = set(report.undefined)
    if endless := [name for name in report.unproductive if name not in undefined]:
        yield f"unproductive, with no finite tree: {_some(endless)}; add a rule that can finish"
    if report.unreachable:
        yield (
            f"unreachable from {isolated(grammar.start)}: {_some(report.unreachable)}; "
            "check their spelling, and --start"
        )
    if report.stranded:
        yield f"never used, as they occur only with unproductive symbols: {_some(report.stranded)}"
    if report.divergence:
        yield isolated(report.divergence)
    if report.log_total_mass == -math.inf:
        yield "no sentence can parse, as the start symbol is unproductive"
    elif report.log_total_mass == math.inf:
        yield "the total mass is infinite, so prefixes, surprisal and samples need --normalize"
    elif report.total_mass > 1 + TOLERANCE and not report.unnormalized:
        yield "the total mass is over 1, as recursion magnifies weights that are slightly too large"
    elif report.total_mass < 1 - TOLERANCE and not report.unnormalized:
        yield (
            f"{1 - report.total_mass:.3g} of the mass is lost to trees that never finish; "
            "give less weight to the rules that recurse or that have an unproductive child"
        )


def failure_lines(failure: Failure) -> Iterator[str]:
    words, stuck_at = failure.words, failure.stuck_at
    yield f"line {failure.line}: {_some(words, ' ', _MOST_WORDS) or '(no words)'}"
    yield from (f"  {_unknown(each)}" for each in failure.unknown)
    if failure.cause:
        yield f"  {isolated(failure.cause)}"
    elif not words:
        yield "  the start symbol cannot be empty"
    elif stuck_at == len(words):
        yield "  ends too soon: these words begin a sentence, but do not finish one"
    else:
        yield f"  no parse can continue at word {stuck_at + 1}, {_quoted(words[stuck_at])}"
    if failure.pieces:
        pieces = " ".join(_piece(each, words) for each in failure.pieces)
        yield f"  largest pieces that parse: {pieces}"


def _quoted(word: str) -> str:
    return isolated(repr(word))  # repr shows the characters that have no shape.


def _unknown(unknown: UnknownWord) -> str:
    parts = [f"word {unknown.position + 1}, {_quoted(unknown.word)}, is unknown"]
    if space := next((each for each in unknown.word if each.isspace() or each == "\u200b"), None):
        parts.append(f"it holds U+{ord(space):04X}, and only plain spaces and tabs separate words")
    elif unknown.unspaced:
        parts.append(
            "this script is typed without spaces, so its words must be split first (--unspaced)"
        )
    if unknown.split:
        parts.append(f"split it as: {_some(unknown.split, ' ', _MOST_WORDS)}")
    elif unknown.nearest:
        parts.append(f"nearest: {', '.join(map(_quoted, unknown.nearest))}")
        if " " in unknown.nearest[0]:
            parts.append("a line of text is cut at spaces, so give the grammar separate words")
    return "; ".join(parts)


def _piece(piece: Piece, words: Sequence[str]) -> str:
    symbols = "|".join(map(isolated, piece.symbols[:3])) + "|…" * (len(piece.symbols) > 3)
    return f"[{symbols} {_some(words[piece.start : piece.end], ' ', _MOST_WORDS)}]"

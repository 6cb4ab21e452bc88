"""What Mark Johnson's `io` reads and prints, around its training schedule."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pcfgkit.cli.console import progress_bar, say
from pcfgkit.cli.paths import check_paths
from pcfgkit.cli.report import write_results
from pcfgkit.engines.executor import Threads
from pcfgkit.errors import FormatError
from pcfgkit.formats import lt, rows
from pcfgkit.formats.figures import power_text
from pcfgkit.formats.files import is_standard_output, read_text, reporting, source_name
from pcfgkit.formats.output import write_lines
from pcfgkit.formats.sentences import read_yields
from pcfgkit.learn.data import Sentences
from pcfgkit.learn.johnson import Row, Schedule, run_schedule
from pcfgkit.model.arrays import Floats
from pcfgkit.model.corpus import Corpus
from pcfgkit.model.grammar import Grammar

# The least value of -d that prints each thing.
_GRAMMAR, _HEADERS, _TABLE, _SENTENCES = 1, 100, 1000, 10000


class Invocation(NamedTuple):
    """The flags that are not part of the schedule."""

    bias: float
    word_scale: float
    seed: int
    debug: int
    runs: int
    threads: int | None


def run_io(
    grammar_file: str,
    yields: str,
    counted: bool,
    trace_file: str | None,
    schedule: Schedule,
    flags: Invocation,
) -> None:
    is_printed = is_standard_output(trace_file or "")
    check_paths("-", grammar_file, yields, others={"-T": None if is_printed else trace_file})
    corpus = read_yields(yields, counted)
    if not corpus:
        raise FormatError(f"{source_name(yields)} has no sentences; write one on each line")
    text = read_text(grammar_file)
    grammar = lt.read(text, source_name(grammar_file), None, default_pseudocount=flags.bias)
    data = Sentences(grammar, corpus, Threads(flags.threads), progress_bar)
    rng = np.random.default_rng(abs(flags.seed))
    with _trace_writer(trace_file) as write:

        def trace(level: int, line: str) -> None:
            if flags.debug >= level:
                progress_bar.hide()
                write(line)

        trace(_HEADERS, _settings_line(schedule, flags))
        for run in range(flags.runs):
            trace(_HEADERS, f"# Run {run}")
            trace(_TABLE, "# Iteration\ttemperature\tnrules\t-logP\tbits/token\titer_min")
            steps = run_schedule(grammar, data, schedule, rng)
            last = _follow(steps, corpus, flags.debug, schedule.prune_below, trace)
            trace(0, f"# run {run}, entropy {last.bits_per_token:g}, {last.rule_count} rules")
            if flags.debug >= _GRAMMAR:
                weights = last.grammar.weights
                write_results("-", [*_rule_lines(grammar, weights, schedule.prune_below), ""])


@contextmanager
def _trace_writer(path: str | None) -> Iterator[Callable[[str], object]]:
    if not path:
        yield say
    elif is_standard_output(path):
        yield lambda line: write_lines(path, [line])
    else:
        # A trace is watched as it grows, so it is not written atomically.
        with reporting("write", path), Path(path).open("w", 1, "utf-8") as stream:
            yield lambda line: stream.write(line + "\n")


def _follow(
    steps: Iterator[Row],
    corpus: Corpus,
    debug: int,
    floor: float,
    trace: Callable[[int, str], None],
) -> Row:
    """Report each iteration and return the last. Ctrl-C prints the latest grammar."""
    row = None
    try:
        for row in steps:
            failed = int(np.sum(row.log_probs == -math.inf))
            if debug >= _SENTENCES:
                for line in _details(
                    row, corpus, with_counts=row.iteration > 0 or debug > _SENTENCES
                ):
                    say(line)
            elif failed and debug < _TABLE and row.iteration == 0:
                say(f"# {failed} sentences failed to parse")
            note = f" {failed} sentences failed to parse" if failed else ""
            trace(
                _TABLE,
                f"{row.iteration}\t{row.temperature:g}\t{row.rule_count}{note}"
                f"\t{row.loss:g}\t{row.bits_per_token:g}\t{row.seconds / 60:g}",
            )
    except KeyboardInterrupt:
        if row:
            write_lines("-", _rule_lines(row.grammar, row.grammar.weights, floor))
        raise
    assert row, "a schedule has at least two iterations"
    return row


def _details(row: Row, corpus: Corpus, with_counts: bool) -> Iterator[str]:
    log_probs = dict(zip(row.sentences.tolist(), row.log_probs.tolist(), strict=True))
    for place, words in enumerate(corpus):
        yield from ("", f"Sentence {place + 1}:", "".join(f" {word}" for word in words))
        if place not in log_probs:
            yield "Too long to parse."
        elif log_probs[place] == -math.inf:
            yield "Failed to parse."
        else:
            yield f"Sum of derivation weights = {power_text(log_probs[place], 6)}"
    if with_counts:
        yield from _rule_lines(row.grammar, row.counts, 0)


def _rule_lines(grammar: Grammar, values: Floats, floor: float) -> Iterator[str]:
    """The first line is one of the start symbol's, so that the output reads back as it should."""
    written = zip(rows.written_rows(grammar, start_first=False), values.tolist(), strict=True)
    kept = [(parent, children, value) for (parent, children, *_), value in written if value > floor]
    first = next((at for at, rule in enumerate(kept) if rule[0] == grammar.start), 0)
    for parent, children, value in kept[first : first + 1] + kept[:first] + kept[first + 1 :]:
        # `io` prints through a C float, which can change the last digit.
        shown = float(np.float32(value)) if 1e-37 < value < 1e38 else value
        yield f"{shown:g}\t{parent} {lt.ARROW} {children}".rstrip(" ")


def _settings_line(schedule: Schedule, flags: Invocation) -> str:
    settings = {
        "rule_bias_default (-a)": flags.bias,
        "stoptol (-s)": schedule.tolerance,
        "minruleprob (-p)": schedule.prune_below,
        "maxlen (-l)": schedule.longest,
        "minits (-m)": schedule.least_iterations,
        "maxits = (-n)": schedule.most_iterations,
        "annealstart (-b)": schedule.first_temperature,
        "annealstop (-B)": schedule.last_temperature,
        "nanneal (-N)": schedule.anneal_steps,
        "jitter0 (-j)": schedule.first_jitter,
        "jitter (-J)": schedule.jitter,
        "VariationalBayes (-V)": int(schedule.variational),
        "wordscale (-W)": flags.word_scale,
        "randseed (-S)": flags.seed,
        "debuglevel (-d)": flags.debug,
        "nruns (-R)": flags.runs,
    }
    return "# " + ", ".join(
        f"{name} = {value:{'g' if isinstance(value, float) else 'd'}}"
        for name, value in settings.items()
    )

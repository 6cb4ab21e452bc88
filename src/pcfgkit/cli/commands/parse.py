"""`pcfgkit parse`."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from dataclasses import replace
from itertools import repeat
from typing import Annotated, Any

from typer import Option

import pcfgkit as pk
from pcfgkit.cli import options, pictures, report
from pcfgkit.cli.console import progress_bar, say
from pcfgkit.cli.paths import check_paths
from pcfgkit.cli.readers import CorpusReader, GrammarReader
from pcfgkit.errors import UsageError

_NO_PARSE = "(())"


def parse(
    grammar_file: options.GrammarFile,
    corpus_file: options.CorpusFile = "-",
    output: options.Output = "-",
    viterbi: Annotated[
        bool, Option("--viterbi", help="For a refined grammar, the exact best derivation instead.")
    ] = False,
    prune: options.Prune = None,
    k_best: Annotated[
        int | None, Option(metavar="K", min=1, help="List each sentence's K best trees.")
    ] = None,
    samples: Annotated[
        int | None, Option(metavar="N", min=1, help="List N trees drawn from each posterior.")
    ] = None,
    seed: Annotated[int, Option(metavar="S", min=0, help="The seed for --samples.")] = 0,
    min_risk: Annotated[
        bool, Option("--min-risk", help="Print the tree with the fewest expected bracket errors.")
    ] = False,
    bracket_cost: Annotated[
        float | None,
        Option(metavar="P", help="The posterior that a --min-risk bracket needs.  [default: 0.5]"),
    ] = None,
    entropy: Annotated[
        bool, Option("--entropy", help="Put the posterior's entropy, in nats, before each tree.")
    ] = False,
    draw: Annotated[bool, Option("--draw", help="Draw each tree below its line.")] = False,
    json: options.Json = False,
    threads: options.Threads = None,
    *,
    corpus_reader: CorpusReader,
    grammar_reader: GrammarReader,
) -> None:
    """Print each line's best tree, or (()) if it has none.

    With one sentence, -o FILE.svg draws its tree.
    """
    if sum(map(bool, (k_best, samples, min_risk, viterbi, prune is not None))) > 1:
        raise UsageError(
            "--k-best, --samples, --min-risk, --viterbi and --prune each choose the trees; "
            "give only one"
        )
    if bracket_cost is not None and not min_risk:
        raise UsageError("--bracket-cost applies only to minimum-risk trees; add --min-risk")
    if draw and json:
        raise UsageError("JSON cannot hold drawings; give either --draw or --json")
    is_picture = pictures.picture_suffix(output, ".svg", json=json)
    check_paths(output, grammar_file, corpus_file)
    grammar = grammar_reader.read(grammar_file)
    text = replace(corpus_reader, empty_sentences=True).read(corpus_file)
    corpus = {
        n: words
        for n, words in zip(text.lines, text, strict=True)
        if words or corpus_reader.empty_sentences
    }
    is_list, unparsed = bool(k_best or samples), []
    shared: dict[str, Any] = {"threads": threads, "progress": progress_bar}

    def results() -> Iterator[list[Any]]:
        if k_best:
            return (list(pk.k_best(grammar, words, k_best)) for words in corpus.values())
        if samples:
            return (
                pk.sample_parses(grammar, w, samples, seed=(seed, n)) for n, w in corpus.items()
            )
        best: list[Any]
        if min_risk:
            cost: dict[str, Any] = {} if bracket_cost is None else {"bracket_cost": bracket_cost}
            best = pk.min_risk_parse(grammar, corpus.values(), **cost, **shared)
        else:
            best = pk.parse(grammar, corpus.values(), viterbi=viterbi, prune=prune, **shared)
        return ([each] if each else [] for each in best)

    if is_picture:
        if len(corpus) != 1 or is_list or entropy:
            raise UsageError(
                f"{output} holds one tree; give one sentence and no --k-best, --samples or "
                "--entropy, or use --draw with a text file"
            )
        pictures.write_tree(output, [tree for tree, _ in next(results())])
        return
    entropies = pk.entropy(grammar, corpus.values(), **shared).tolist() if entropy else repeat(None)
    answers = zip(results(), entropies, strict=False)
    score_name = "expected_correct" if min_risk else "log_prob"

    def lines() -> Iterator[str]:
        for line in text.lines:
            if line not in corpus:
                yield from [] if json else [""]
                continue
            found, nats = next(answers)
            if not found:
                unparsed.append(line)
            extra = {"entropy": nats} if entropy else {}
            if json:
                rows = [{"tree": str(tree), score_name: score} for tree, score in found]
                first = rows[0] if rows else {"tree": None, score_name: None}
                fields = {"parses": rows} if is_list else first
                yield report.json_line(
                    line=line, sentence=" ".join(corpus[line]), **fields, **extra
                )
                continue
            for tree, score in found or [(_NO_PARSE, float("-inf"))]:
                yield "\t".join(
                    map(str, [*((line, score) if is_list else ()), *extra.values(), tree])
                )
                if draw and found:
                    yield from pk.tree_text(tree, width=shutil.get_terminal_size()[0]).splitlines()

    report.write_results(output, lines())
    if unparsed:
        count = report.counted(len(unparsed), "sentence")
        say(f"no parse for {count}, first on line {unparsed[0]}; `pcfgkit check` says why")

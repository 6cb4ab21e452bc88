"""`pcfgkit parse`."""

from __future__ import annotations

import math
import shutil
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby, repeat
from typing import Annotated, Any

from typer import Option

import pcfgkit as pk
from pcfgkit.cli import options, pictures, report
from pcfgkit.cli.arguments import source_of
from pcfgkit.cli.console import progress_bar
from pcfgkit.cli.corpus_reader import CorpusReader
from pcfgkit.cli.decoder import Decoder
from pcfgkit.cli.paths import check_paths
from pcfgkit.cli.readers import GrammarReader
from pcfgkit.errors import UsageError
from pcfgkit.formats.delimited import row_writer

_NO_PARSE: Sequence[tuple[Any, float]] = [("(())", -math.inf)]


def parse(
    grammar_file: options.GrammarFile,
    arguments: options.CorpusOrSentence = None,
    output: options.Output = "-",
    *,
    decoder: Decoder,
    entropy: Annotated[
        bool, Option("--entropy", help="Put the posterior's entropy, in nats, before each tree.")
    ] = False,
    draw: Annotated[bool, Option("--draw", help="Draw each tree below its line.")] = False,
    json: options.Json = False,
    threads: options.Threads = None,
    corpus_reader: CorpusReader,
    grammar_reader: GrammarReader,
) -> None:
    """Print each sentence's best tree, or (()) if it has none.

    With one sentence, -o FILE.svg draws its tree.
    """
    if draw and json:
        raise UsageError("JSON cannot hold drawings; give either --draw or --json")
    is_picture = pictures.picture_suffix(output, ".svg", json=json)
    source = source_of(arguments)
    check_paths(output, source, grammar=grammar_file)
    grammar = grammar_reader.read(grammar_file)
    text = corpus_reader.read_sentence_or_file(source, grammar, blanks=True)
    # A key seeds the samples, so each later sentence of a line gets a key that no line has.
    keys = [line + (k << 32) for line, own in groupby(text.lines) for k, _ in enumerate(own)]
    sentences = {
        key: words
        for key, words in zip(keys, text, strict=True)
        if words or corpus_reader.empty_sentences
    }
    if is_picture and (len(sentences) != 1 or decoder.makes_lists or entropy):
        raise UsageError(
            f"{output} holds one tree; give one sentence and no --k-best, --samples or "
            "--entropy, or use --draw with a text file"
        )
    results, unparsed = decoder.trees(grammar, sentences, threads), []
    if is_picture:
        pictures.write_tree(output, [tree for tree, _ in next(results)])
        return
    extras: Iterator[dict[str, float]] = repeat({})
    if entropy:
        entropies = pk.entropy(grammar, sentences.values(), threads=threads, progress=progress_bar)
        extras = ({"entropy": nats} for nats in entropies.tolist())

    def lines() -> Iterator[str]:
        row = row_writer(output)
        for key, line in zip(keys, text.lines, strict=True):
            if key not in sentences:
                yield from [] if json else [""]
                continue
            found, extra = next(results), next(extras)
            if not found:
                unparsed.append(line)
            if json:
                fields = {**_json_fields(found, decoder), **extra}
                sentence = report.sentence_text(sentences[key])
                yield report.json_line(line=line, sentence=sentence, **fields)
                continue
            for tree, score in found or _NO_PARSE:
                before = (line, score) if decoder.makes_lists else ()
                yield row([*before, *extra.values(), tree])
                if draw and found:
                    yield from pk.tree_text(tree, width=shutil.get_terminal_size()[0]).splitlines()

    report.write_results(output, lines())
    report.say_no_parse(unparsed)


def _json_fields(found: Sequence[tuple[pk.Tree, float]], decoder: Decoder) -> Mapping[str, object]:
    rows = [{"tree": str(tree), decoder.score_name: score} for tree, score in found]
    if decoder.makes_lists:
        return {"parses": rows}
    return rows[0] if rows else {"tree": None, decoder.score_name: None}

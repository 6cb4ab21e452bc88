"""`pcfgkit show`."""

from typing import Annotated

from typer import Argument, Option

import pcfgkit as pk
from pcfgkit.cli import options, report
from pcfgkit.cli.paths import check_paths
from pcfgkit.cli.readers import GrammarReader


def show(
    grammar_file: options.GrammarFile,
    labels: Annotated[
        list[str] | None,
        Argument(metavar="LABEL", help="The labels to show; all by default. Put -- before -LRB-."),
    ] = None,
    output: options.Output = "-",
    top: Annotated[int, Option(metavar="N", min=1, help="Words or rules to list for each.")] = 5,
    json: options.Json = False,
    *,
    grammar_reader: GrammarReader,
) -> None:
    """Print each subcategory's likeliest words or rules, with example phrases."""
    check_paths(output, grammar=grammar_file)
    grammar = grammar_reader.read(grammar_file)
    summaries = pk.summarize(grammar, labels or (), top=top)
    lines = map(_json_line, summaries) if json else pk.summary_text(summaries).split("\n")
    report.write_results(output, lines)


def _json_line(summary: "pk.Summary") -> str:
    rules = [
        {
            "children": [child.name for child in rule.children],
            "is_word": [child.is_word for child in rule.children],
            "probability": rule.weight,
        }
        for rule in summary.rules
    ]
    return report.json_line(**{**summary._asdict(), "rules": rules})

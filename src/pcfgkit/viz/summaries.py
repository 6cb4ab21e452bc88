"""Subcategories' likeliest words and rules as a table."""

from collections.abc import Iterable

from pcfgkit.diagnosis.summaries import Summary
from pcfgkit.model.rule import Rule
from pcfgkit.viz.terminal import aligned, isolated


def summary_text(summaries: Iterable[Summary]) -> str:
    """A line for each subcategory: its label, path, share, rules and example phrases."""
    rows = [("label", "path", " share", "likeliest")]
    for each in summaries:
        path = ".".join(filter(None, (each.member, each.path))) or "-"
        rules = " | ".join(map(_alternative, each.rules)) or "(no rules)"
        if each.examples:
            rules += ", as in " + ", ".join(isolated(repr(" ".join(w))) for w in each.examples)
        rows.append((isolated(each.label), path, f"{each.share:6.1%}", rules))
    return "\n".join(aligned(rows))


def _alternative(rule: Rule) -> str:
    children = " ".join(isolated(str(child)) for child in rule.children)
    return f"{children or 'ε'} {rule.weight:.2g}"

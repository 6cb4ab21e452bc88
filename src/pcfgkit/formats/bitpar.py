"""Helmut Schmid's BitPar grammars: a file of rules and, beside it, a lexicon."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from pcfgkit.errors import FileError, FormatError, UsageError
from pcfgkit.formats import files, output, rows
from pcfgkit.formats.files import FilePath
from pcfgkit.formats.lines import excerpt, line_error, lines_of
from pcfgkit.formats.numbers import read_weight
from pcfgkit.model.builder import TableBuilder
from pcfgkit.model.grammar import Grammar

RULE_SUFFIXES = ("bitpar", "rules", "gram")
LEXICON_SUFFIXES = ("lex", "lexicon")

_UNWRITABLE_WORD = re.compile(r"[\t\n\r\0\ud800-\udfff]|\A[ \ufeff]| \Z|\A\Z")
_TAB = "\t"


def lexicon_beside(path: FilePath) -> Path | None:
    """The lexicon of this file of rules, if it has one."""
    return files.beside(path, *LEXICON_SUFFIXES)


def read(
    text: str, source: str, start: str | None, lexicon: FilePath | None, encoding: str | None
) -> Grammar:
    if lexicon is None:
        raise FormatError(
            f"{source} holds BitPar rules but has no lexicon; keep both in files of one name, as "
            "in g.rules and g.lex, or pass lexicon= (if it holds its own words: --format gr)"
        )
    if not text or text.isspace():
        raise FormatError(f"{source} is empty; write its rules, as in `12 S NP VP`")
    builder = TableBuilder()
    read_line = partial(_read_rule, rows.splitter_for(text))
    rows.add_rows(builder, text, source, read_line, builder.nonterminal)
    _add_lexicon(builder, files.read_text(lexicon, encoding), files.source_name(lexicon))
    return Grammar(*builder.build(), start=start)


def _read_rule(split: rows.Split, line: str) -> rows.Row | None:
    fields = split(line)
    if not fields or fields[0][0] == "#":
        return None
    if len(fields) < 2:
        raise FormatError(f"{excerpt(line)} is not a rule; write frequency, parent and children")
    return fields[1:], read_weight(fields[0]), 0.0


def _add_lexicon(builder: TableBuilder, text: str, source: str) -> None:
    if not text.strip():
        raise FormatError(f"{source} is empty; write the words and their tags, as in `swims V 4`")
    split, tag = rows.splitter_for(text), builder.nonterminal
    for number, line in enumerate(lines_of(text), 1):
        word, tab, rest = line.lstrip(" \t").partition("\t")
        if not tab:
            word, _, rest = word.partition(" ")
        if not word:
            continue
        fields, code = split(rest), builder.word(word.rstrip(" "))
        try:
            if not fields or len(fields) % 2:
                raise FormatError(
                    f"{excerpt(line)} is not a lexicon entry; "
                    "write the word, then a tab before each tag and its frequency"
                )
            for index in range(0, len(fields), 2):
                builder.add_codes((tag(fields[index]), code), read_weight(fields[index + 1]))
        except FormatError as problem:
            raise line_error(source, number, problem) from None


def obstacle(grammar: Grammar) -> str | None:
    table = grammar.table
    if grammar.pseudocounts.any():
        return rows.NO_PSEUDOCOUNTS
    if not grammar.words:
        return "it has no words, and an empty lexicon is taken for a failed export"
    lexical = table.rule_of_child[table.children < 0]
    for rule in lexical[table.lengths[lexical] > 1]:
        return f"{grammar.rules[rule]} has a word beside another symbol"
    for word in filter(_UNWRITABLE_WORD.search, grammar.words):
        return f"the word {word!r} is empty, has a space at one end, or is unprintable"
    if grammar.start_index not in np.delete(table.parents, lexical):
        return f"the start symbol {grammar.start!r} has only words, so it cannot come first"
    return rows.spelling_obstacle(grammar.nonterminals)


def lexicon_target(path: FilePath) -> Path:
    """Where the lexicon goes when the rules go to `path`."""
    paths = files.paths_beside(path, *LEXICON_SUFFIXES)
    if not paths or files.suffix_of(path) in LEXICON_SUFFIXES:
        raise UsageError("a BitPar grammar is two files; name that of the rules, such as g.rules")
    is_shared = any(
        other.is_file()
        and not (Path(path).exists() and other.samefile(path))
        and paths[0] in files.sought_beside(other, *LEXICON_SUFFIXES)
        for other in files.paths_beside(path, *RULE_SUFFIXES)
        if lexicon_beside(other)
    )
    if is_shared or (paths[0].exists() and not Path(path).exists()):
        raise FileError(
            f"saving {path} would write {paths[0]} in place of the lexicon of another grammar; "
            "choose another name"
        )
    return paths[0]


def save(grammar: Grammar, path: FilePath) -> None:
    lexicon = lexicon_target(path)
    # Both drafts are whole before either replaces its file.
    with output.writing(path) as rules_file:
        entries: defaultdict[str, list[str]] = defaultdict(list)
        output.write_into(rules_file, _rule_lines(grammar, entries))
        output.write_lines(lexicon, ("\t".join([word, *tags]) for word, tags in entries.items()))


def _rule_lines(grammar: Grammar, entries: defaultdict[str, list[str]]) -> Iterator[str]:
    """The lines of the rules, the start symbol's first. Words go into `entries` instead."""
    held: list[str] | None = []
    # No symbol holds a tab, so one marks the words.
    for parent, children, weight, *_ in rows.written_rows(grammar, False, word_mark=_TAB):
        frequency = repr(weight).removesuffix(".0")
        if children.startswith(_TAB):
            entries[children[1:]].append(f"{parent} {frequency}")
            continue
        line = f"{frequency}\t{parent}\t{children.replace(' ', _TAB)}".rstrip(_TAB)
        if held is not None and parent != grammar.start:
            held.append(line)
        else:
            yield line
            yield from held or ()
            held = None

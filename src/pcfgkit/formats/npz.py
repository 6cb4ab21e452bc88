"""Grammars as NumPy archives: our own versioned layout, and plain dense arrays.

Nothing is unpickled. Kernels check no bounds, so every index is checked here.
"""

import io
import lzma
import zipfile
import zlib
from collections.abc import Sequence
from itertools import pairwise
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcfgkit.errors import FormatError, UsageError
from pcfgkit.formats import dense
from pcfgkit.formats.files import FilePath, check_size
from pcfgkit.formats.output import writing
from pcfgkit.model.arrays import Ints, offsets_of
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.table import RuleTable, check_rule_count

Arrays = dict[str, NDArray[Any]]

MAGIC = b"PK\x03\x04"
VERSION = 1

_VERSION_KEY = "pcfgkit_version"
_INTEGERS, _FLOATS = "iu", "f"
# The kinds of number in each array, and its number of axes.
_LAYOUT = {
    _VERSION_KEY: (_INTEGERS, 0),
    "start": (_INTEGERS, 0),
    "nonterminals": ("u", 1),
    "nonterminals_lengths": (_INTEGERS, 1),
    "words": ("u", 1),
    "words_lengths": (_INTEGERS, 1),
    "parents": (_INTEGERS, 1),
    "children": (_INTEGERS, 1),
    "children_lengths": (_INTEGERS, 1),
    "weights": (_FLOATS, 1),
    "pseudocounts": (_FLOATS, 1),
    "frozen": ("b", 1),
    "ties": (_INTEGERS, 1),
    "tie_names": ("u", 1),
    "tie_names_lengths": (_INTEGERS, 1),
}
_CONSTRAINTS = {"frozen", "ties", "tie_names", "tie_names_lengths"}
_OPTIONAL = {"pseudocounts", *_CONSTRAINTS}
# What zipfile, its decompressors and NumPy's header parser raise for damaged bytes.
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, lzma.LZMAError, OSError, EOFError, RuntimeError),
    *(ValueError, TypeError, OverflowError, MemoryError, SyntaxError, TokenError),
)


def read(data: bytes, source: str, start: str | None) -> Grammar:
    arrays = _arrays_in(data, source)
    try:
        grammar = _from_layout(arrays) if _VERSION_KEY in arrays else _from_dense(arrays)
    except FormatError as problem:
        raise FormatError(f"{source}: {problem}") from None
    return grammar if start is None else grammar.with_start(start)


def _arrays_in(data: bytes, source: str) -> Arrays:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            check_size(sum(each.file_size for each in archive.infolist()), f"{source}, unpacked,")
            return {
                name.removesuffix(".npy"): np.lib.format.read_array(
                    archive.open(name), allow_pickle=False
                )
                for name in archive.namelist()
            }
    except _DAMAGE as error:
        raise FormatError(
            f"{source} is not a whole .npz archive of plain arrays ({error}); "
            "save or copy the grammar again, or unpack it if it is a .zip"
        ) from None


def _require(holds: object, problem: str) -> None:
    if not holds:
        raise FormatError(f"{problem}, so the file is damaged; save the grammar again")


def _from_layout(arrays: Arrays) -> Grammar:
    version = arrays[_VERSION_KEY]
    if version.shape or version.tolist() != VERSION or arrays.keys() - _LAYOUT.keys():
        raise FormatError(
            f"its layout is not that of version {VERSION}, the latest known; upgrade pcfgkit"
        )
    for name, (kinds, axes) in _LAYOUT.items():
        _require(name in arrays or name in _OPTIONAL, f"the array {name} is missing")
        if (array := arrays.get(name)) is not None:
            is_sound = array.dtype.kind in kinds and array.itemsize <= 8 and array.ndim == axes
            _require(is_sound, f"the array {name} has the wrong type or shape")
    check_rule_count(len(arrays["parents"]))
    nonterminals, words = _names(arrays, "nonterminals"), _names(arrays, "words")
    parents = _indices(arrays, "parents", 0, len(nonterminals))
    children = _indices(arrays, "children", -len(words), len(nonterminals))
    offsets = _offsets(arrays, "children", len(children))
    _require(len(offsets) == len(parents) + 1, "parents and children_lengths differ in length")
    table = RuleTable(nonterminals, words, parents, offsets, children)
    _require(np.array_equal(table.first_copies(), np.arange(len(table))), "a rule is repeated")
    start = nonterminals[_indices(arrays, "start", 0, len(nonterminals)).item()]
    grammar = Grammar(table, arrays["weights"], arrays.get("pseudocounts"), start)
    if _CONSTRAINTS.isdisjoint(arrays):
        return grammar
    _require(arrays.keys() >= _CONSTRAINTS, "an array of constraints is missing")
    names = [*_names(arrays, "tie_names"), None]
    ties = _indices(arrays, "ties", -1, len(names) - 1).tolist()
    return grammar.with_constraints(arrays["frozen"], (names[tie] for tie in ties))


def _indices(arrays: Arrays, name: str, low: int, high: int) -> Ints:
    array = arrays[name]
    in_range = not array.size or low <= int(array.min()) <= int(array.max()) < high
    _require(in_range, f"the array {name} has an entry out of range")
    return array.astype(np.int64)


def _offsets(arrays: Arrays, name: str, total: int) -> Ints:
    offsets = offsets_of(_indices(arrays, f"{name}_lengths", 0, total + 1))
    _require(offsets[-1] == total, f"{name}_lengths does not add up to {name}")
    return offsets


def _names(arrays: Arrays, name: str) -> list[str]:
    try:
        text = arrays[name].tobytes().decode("utf-8", "surrogatepass")
    except UnicodeError:
        raise FormatError(f"the array {name} is not UTF-8; save the grammar again") from None
    # Distinct names have one empty name at most, which bounds the list before it is made.
    _require(len(arrays[f"{name}_lengths"]) <= len(text) + 1, f"{name} has repeats")
    names = [text[a:b] for a, b in pairwise(_offsets(arrays, name, len(text)).tolist())]
    _require(len(set(names)) == len(names), f"{name} has repeats")
    return names


def _from_dense(arrays: Arrays) -> Grammar:
    if not {"terms", "rules", "roots"} <= arrays.keys():
        raise FormatError(
            "this archive holds no grammar; write one with Grammar.save, "
            "or save dense arrays under the names terms, rules and roots"
        )
    names = {}
    for key in arrays.keys() & {"words", "symbols", "start"}:
        array = arrays[key]
        is_text = array.dtype.kind == "U" and array.itemsize and array.ndim == (key != "start")
        _require(is_text, f"the array {key} does not hold names")
        names[key] = array.tolist()
    terms, rules, roots = (arrays[key] for key in ("terms", "rules", "roots"))
    return dense.from_arrays(terms, rules, roots, **names)


def save(grammar: Grammar, path: FilePath) -> None:
    table = grammar.table
    arrays = {
        _VERSION_KEY: np.array(VERSION),
        "start": np.array(grammar.start_index),
        **_packed("nonterminals", table.nonterminals),
        **_packed("words", table.words),
        "parents": _narrow(table.parents),
        "children": _narrow(table.children),
        "children_lengths": _narrow(table.lengths),
        "weights": grammar.weights,
    }
    if grammar.pseudocounts.any():
        arrays["pseudocounts"] = grammar.pseudocounts
    if grammar.constraints.exist:
        frozen, ties, names = grammar.constraints
        arrays |= {"frozen": frozen, "ties": _narrow(ties), **_packed("tie_names", names)}
    _save(arrays, path)


def dense_obstacle(grammar: Grammar) -> str | None:
    if any(name.endswith("\0") for name in (*grammar.nonterminals, *grammar.words)):
        return "NumPy's strings would drop the NUL that ends a symbol"
    return dense.obstacle(grammar)


def save_dense(grammar: Grammar, path: FilePath) -> None:
    _save({key: np.asarray(v) for key, v in dense.to_arrays(grammar)._asdict().items()}, path)


def _packed(key: str, names: Sequence[str]) -> Arrays:
    return {
        key: np.frombuffer("".join(names).encode("utf-8", "surrogatepass"), np.uint8),
        f"{key}_lengths": _narrow(np.fromiter(map(len, names), np.int64)),
    }


def _narrow(values: Ints) -> NDArray[Any]:
    return values.astype(np.min_scalar_type(~int(np.abs(values).max(initial=0))))


def _save(arrays: Arrays, path: FilePath) -> None:
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)  # type: ignore[arg-type]
    check_size(buffer.tell(), "the archive")
    with writing(path) as stream:
        if stream.isatty():
            raise UsageError("an archive is not for a terminal; name a file with -o")
        stream.write(buffer.getbuffer())

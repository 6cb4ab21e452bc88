"""A batch's scores in the one shape that every op takes, and the checks on what users give."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from pcfgkit.errors import UsageError
from pcfgkit.torch.modes import with_float64

Lengths = Tensor | Sequence[int] | None
Shaped = Mapping[str, tuple[Tensor, str]]
"""By name, a tensor and a letter for each axis but the batch's. S is N + T."""


class Parts(NamedTuple):
    """A value for each part of a tree: its log score, or how often it is used.

    There are b sentences of up to n words, N nonterminals and T preterminals.
    """

    terms: Tensor
    """(b, n, T)."""
    roots: Tensor
    """(b, N)."""
    spans: Tensor
    """(b, n, n + 1, L), by [sentence, start, end, label]. L is N, 1 for any label, or 0."""
    rules: tuple[Tensor, ...]
    """The form's own tensors. The first axis is b, or 1 if the sentences share the tensor."""

    @staticmethod
    def of(flat: Sequence[Tensor]) -> "Parts":
        return Parts(flat[0], flat[1], flat[2], tuple(flat[3:]))

    def flat(self) -> list[Tensor]:
        return [self.terms, self.roots, self.spans, *self.rules]

    def take(self, sentences: slice | Tensor) -> "Parts":
        """Some of the sentences. Shared tensors stay shared."""
        rules = tuple(rule if len(rule) == 1 else rule[sentences] for rule in self.rules)
        return Parts(self.terms[sentences], self.roots[sentences], self.spans[sentences], rules)

    def double(self) -> "Parts":
        return Parts.of([each.double() for each in self.flat()])

    def to(self, device: torch.device) -> "Parts":
        return Parts.of([each.to(device) for each in self.flat()])

    def add_share(self, sentences: Tensor, share: "Parts") -> None:
        """Put in the counts of what `take` took. Shared tensors' are added to what is there."""
        for whole, part in zip(self.flat(), share.flat(), strict=True):
            if len(whole) < len(self.terms):
                whole += part
            else:
                whole[sentences] = part.to(whole.dtype)


def checked_scores(terms: Tensor, rules: Shaped, roots: Tensor, spans: Tensor | None) -> Parts:
    """The scores with batch axes, in float64 if any is, and otherwise in float32."""
    shaped = {"terms": (terms, "nT"), "roots": (roots, "N"), **rules}
    given = {name: tensor for name, (tensor, _) in shaped.items()}
    given |= {} if spans is None else {"spans": spans}
    dtype = torch.float32
    for name, tensor in given.items():
        if not isinstance(tensor, Tensor) or not tensor.is_floating_point():
            kind = getattr(tensor, "dtype", type(tensor).__name__)
            raise UsageError(f"{name} is of type {kind}; pass a floating-point tensor of logs")
        if tensor.device != terms.device:
            raise UsageError(f"{name} is on {tensor.device}; move it to {terms.device}, by terms")
        dtype = torch.float64 if tensor.dtype == torch.float64 else dtype
    if terms.dim() != 3 or roots.dim() not in (1, 2) or 0 in (terms.shape[2], roots.shape[-1]):
        raise UsageError(
            f"terms and roots have the shapes {tuple(terms.shape)} and {tuple(roots.shape)}; give "
            "(batch, words, preterminals) and (batch, nonterminals), with one or more of each"
        )
    batch, words, tags = terms.shape
    sizes = {"n": words, "T": tags, "N": roots.shape[-1], "S": roots.shape[-1] + tags}
    terms, roots, *own = (_batched(name, *each, batch, sizes) for name, each in shaped.items())
    spans = _checked_spans(terms, spans, sizes["N"])
    roots = roots if len(roots) == batch else roots.expand(batch, -1)
    flat = map(with_float64, (terms, roots, spans, *own))
    return Parts.of([each if each.dtype == dtype else each.to(dtype) for each in flat])


def _batched(name: str, tensor: Tensor, axes: str, batch: int, sizes: dict[str, int]) -> Tensor:
    result = tensor[None] if tensor.dim() == len(axes) else tensor
    if result.dim() == len(axes) + 1:
        wanted = tuple(sizes.setdefault(axis, result.shape[i + 1]) for i, axis in enumerate(axes))
        if result.shape[1:] == wanted and (len(result) == 1 or len(result) == batch):
            return result
    described = ", ".join(str(sizes.get(axis, axis)) for axis in axes)
    raise UsageError(
        f"{name} has the shape {tuple(tensor.shape)}; for {sizes['N']} nonterminals and "
        f"{sizes['T']} preterminals give ({batch}, {described}), or ({described}) to share it"
    )


def _checked_spans(terms: Tensor, spans: Tensor | None, labels: int) -> Tensor:
    shape = (*terms.shape[:2], terms.shape[1] + 1)
    if spans is None:
        return terms.new_empty((*shape, 0))
    # Not `in`, by which torch.compile finds a fixed size unequal to a symbolic one.
    if not any(spans.shape == each for each in (shape, (*shape, 1), (*shape, labels))):
        raise UsageError(
            f"spans has the shape {tuple(spans.shape)}; give {shape} by [sentence, start, end], "
            f"or {(*shape, labels)} with a score for each nonterminal"
        )
    return spans[..., None] if spans.dim() == 3 else spans


def checked_lengths(lengths: Lengths, terms: Tensor) -> Tensor:
    """One int64 per sentence. `check_range` looks at the values, which a compiler cannot."""
    if lengths is None:
        return torch.full(terms.shape[:1], terms.shape[1], device=terms.device)
    remedy = "give one integer for each sentence in terms"
    if not isinstance(lengths, Tensor):
        try:
            # NumPy's reversed views and unsigned types are not all ones that torch takes.
            lengths = torch.tensor(lengths.tolist() if hasattr(lengths, "tolist") else lengths)
        except (TypeError, ValueError, RuntimeError) as error:
            raise UsageError(f"lengths is {lengths!r:.80}; {remedy}") from error
    is_whole = not (lengths.is_floating_point() or lengths.is_complex())
    is_counts = is_whole and lengths.dtype != torch.bool
    if lengths.shape != terms.shape[:1] or (not is_counts and len(lengths)):
        raise UsageError(
            f"lengths has the shape {tuple(lengths.shape)} and type {lengths.dtype}; {remedy}"
        )
    return lengths.to(terms.device, torch.int64)


def check_range(lengths: Tensor, words: int) -> None:
    for sentence, length in enumerate(lengths.tolist()):
        if not 0 <= length <= words:
            raise UsageError(
                f"lengths[{sentence}] is {length}; use 0 to {words}, the number of words in terms"
            )

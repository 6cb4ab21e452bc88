"""The neural rows: the dense PyTorch layer, forward and backward, beside its peers."""

import warnings
from argparse import Namespace
from pathlib import Path

import layers
import peers
import torch
from layers import BATCH, Layer, log_probabilities, step_of
from measure import timed
from table import NOT_RUN, Result
from torch import Tensor

from pcfgkit.torch import PCFG

NONTERMINALS, PRETERMINALS = 30, 60


def scores(words: int, shared: bool) -> list[Tensor]:
    torch.manual_seed(0)
    own, symbols = () if shared else (BATCH,), NONTERMINALS + PRETERMINALS
    return [
        log_probabilities(BATCH, words, PRETERMINALS),
        log_probabilities(*own, NONTERMINALS, symbols**2).unflatten(-1, (symbols, -1)),
        log_probabilities(*own, NONTERMINALS),
    ]


def ours(terms: Tensor, rules: Tensor, roots: Tensor) -> Tensor:
    return PCFG(terms, rules, roots).log_partition


def _with_batch_axes(terms: Tensor, rules: Tensor, roots: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    return terms, rules.expand(BATCH, -1, -1, -1), roots.expand(BATCH, -1)


def tn_pcfg(checkout: Path) -> Layer:
    peer = layers.tn_pcfg_module(checkout, "pcfg").Faster_PCFG()

    def layer(*tensors: Tensor) -> Tensor:
        named = dict(zip(("unary", "rule", "root"), _with_batch_axes(*tensors), strict=True))
        return peer.inside(named, torch.full((BATCH,), tensors[0].shape[1]))["partition"]

    return layer


def torch_struct() -> Layer | None:
    module = peers.installed("torch_struct")

    def layer(*tensors: Tensor) -> Tensor:
        with warnings.catch_warnings(action="ignore"):
            return module.SentCFG(_with_batch_axes(*tensors)).partition

    return module and layer


def row(options: Namespace, words: int, shared: bool) -> Result:
    tensors = scores(words, shared)
    step = step_of(ours, tensors)
    own = layers.ours_of(step)
    found = {
        "TN-PCFG": options.tn_pcfg and tn_pcfg(options.tn_pcfg),
        "torch-struct": torch_struct(),
    }
    steps = {name: layer and step_of(layer, tensors) for name, layer in found.items()}
    for name, peer in steps.items():
        if peer:
            layers.check_equal(name, step, peer, count=None, atol=1e-4)
    [seconds] = own.race(options.seconds, layers.on_one_thread(steps["TN-PCFG"]))
    struct = NOT_RUN
    if slowest := layers.on_one_thread(steps["torch-struct"]):
        once, _ = timed(slowest)
        struct = f"{own.speed(once)} ({once / own.seconds:.0f}×)"
    notes = [f"torch-struct {struct}", layers.memory_note({"pcfgkit": step, **steps})]
    return own.beside("TN-PCFG", seconds, notes)

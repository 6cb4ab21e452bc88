"""Differentiable inside–outside for PyTorch."""

from importlib.util import find_spec

if find_spec("torch") is None:
    raise ModuleNotFoundError("pcfgkit.torch needs PyTorch; run pip install torch", name="torch")

from pcfgkit.torch.dense import PCFG
from pcfgkit.torch.distribution import TreeDistribution
from pcfgkit.torch.factored import LowRankPCFG, SimplePCFG
from pcfgkit.torch.grammar_layer import GrammarLayer
from pcfgkit.torch.scores import Parts
from pcfgkit.torch.sent_cfg import SentCFG

__all__ = [
    "PCFG",
    "GrammarLayer",
    "LowRankPCFG",
    "Parts",
    "SentCFG",
    "SimplePCFG",
    "TreeDistribution",
]

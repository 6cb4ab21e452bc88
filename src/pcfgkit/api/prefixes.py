"""Public names: prefixes, surprisal and samples."""

from pcfgkit.compile.masses import total_mass
from pcfgkit.inference.prefixes import prefix_log_probs

__all__ = ["prefix_log_probs", "total_mass"]

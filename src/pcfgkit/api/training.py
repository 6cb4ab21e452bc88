"""Public names: training methods."""

from pcfgkit.learn.data import TrainingSet
from pcfgkit.learn.settings import Settings

__all__ = ["Settings", "TrainingSet"]

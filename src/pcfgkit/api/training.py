"""Public names: training methods."""

__all__: list[str] = []

"""Public names: diagnosis and pictures."""

__all__: list[str] = []

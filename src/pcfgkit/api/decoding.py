"""Public names: trees of a sentence."""

__all__: list[str] = []

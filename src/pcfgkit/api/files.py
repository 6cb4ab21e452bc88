"""Public names: grammars from other tools and arrays."""

__all__: list[str] = []

"""Public names: prefixes, surprisal and samples."""

__all__: list[str] = []

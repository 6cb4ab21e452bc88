"""Public names: corpora, treebanks and scoring."""

__all__: list[str] = []

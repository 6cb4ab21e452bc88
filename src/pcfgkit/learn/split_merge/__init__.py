"""Latent subcategories, learnt from a treebank by splitting and merging."""

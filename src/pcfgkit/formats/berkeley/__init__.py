"""The text export of a Berkeley parser grammar: `.grammar`, `.lexicon` and `.splits`."""

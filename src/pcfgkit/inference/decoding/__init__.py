"""The trees of a sentence: the best, the k best, the least risky, and samples."""

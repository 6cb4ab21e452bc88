"""Threads, working memory, and the limits of the machine."""

"""Learns a parser from sentences alone. `recipe` is the place to start reading."""

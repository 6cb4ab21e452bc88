"""The recurrences of docs/algorithm.md in plain Python: slow, exact, and for every job."""

"""Any grammar for `kernels.sparse`: its sums, best trees, forests and prefixes."""

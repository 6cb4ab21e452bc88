"""A small grammar for `kernels.tiled`: its sums over long sentences."""

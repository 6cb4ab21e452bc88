"""The vector layer: the operations that kernels are written in, and how they are compiled.

Every use of the internals of Numba and LLVM is here. Kernels are written with `jit`, `vectors`,
`matrices`, `products`, `float_mode` and `tasks`, and those with `instructions`.
"""

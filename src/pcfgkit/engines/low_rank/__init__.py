"""Grammars whose two children are independent given a rank q.

    x_q(i, j) = Σ_k λ_q(i, k) · ρ_q(k, j)

`sweeps` fills the charts, and `products` multiplies by the factors. Both take matrices as
`kernels.dense.product.Matrix`, so any view of a tensor will do.
"""

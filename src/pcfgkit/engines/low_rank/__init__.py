"""Grammars whose two children are independent given a rank q.

    x_q(i, j) = Σ_k λ_q(i, k) · ρ_q(k, j)

λ and ρ are a span's inside weights β, summed through the factors of left and right children.

`sweeps` fills the charts, and `products` multiplies by the factors. Both take matrices as
`simd.matrices.Matrix`, so any view of a tensor will do.
"""

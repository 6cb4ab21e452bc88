"""Best trees, forests and prefixes, a sentence at a time, with vectors over parents.

    β_A(i, j) = Σ_BC w(A → B C) · Σ_m β_B(i, m) · β_C(m, j)

A child of one word is taken out of that: each word's rules are summed once, over the symbols that
emit it. Unlike the batched kernel, this one runs in any arithmetic.
"""

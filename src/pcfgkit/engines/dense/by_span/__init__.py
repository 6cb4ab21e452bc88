"""Best trees and prefixes under a full table of binary rules, with vectors over parents.

    β_A(i, j) = Σ_BC w(A → B C) · Σ_m β_B(i, m) · β_C(m, j)

A child of one word is taken out of that: each word's rules are summed once, over the symbols that
emit it. Unlike the dense kernel, this one runs in any arithmetic.
"""

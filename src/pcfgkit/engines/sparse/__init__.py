"""Inside and outside for any grammar, doing work only for what the sentence uses.

A row holds one item's weights for a fixed end j and every start i, so each operation below is a
vector operation over i. Columns are filled from left to right. Each rule is split as A → γ Y:

    β_Xγ(i, j) = Σ_m β_X(i, m) · β_γ(m, j)          strings γ share their ends in a trie
    F_AY(i, j) = Σ_γ w(A → γ Y) · β_γ(i, j)         one row per pair (A, Y)
    β_A(i, j)  = Σ_Y Σ_m F_AY(i, m) · β_Y(m, j)     then closed under unary chains

Only β and F are stored. The trie's rows last for one column, and the outside pass rebuilds them.
A symbol's weight of deriving nothing sits on the diagonal, β_X(j, j).
"""

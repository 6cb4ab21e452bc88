"""Inside and outside as matrix products, for grammars that have most of their binary rules.

A row holds one symbol's weights for a fixed width, over every start in a batch of sentences:
column `start · batch + sentence`. The right child of a split is then a row shifted by a constant,
and every operation is a vector operation over columns, whatever the number of symbols.

    P_YZ(i, j) = Σ_m β_Y(i, m) · β_Z(m, j)
    β_A(i, j)  = Σ_YZ w(A → Y Z) · P_YZ(i, j)

Rules with a tag as a child are summed over the tags once per word, not once per span.

`passes` is that batched kernel, for sums. `by_span` has the one for best trees, forests and
prefixes, and `tensors` the one for PyTorch's scores.
"""

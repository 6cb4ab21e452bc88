"""Inside and outside for a small grammar on a long sentence, as products of the chart's tiles.

An item is a phrasal symbol or a part of a rule, and covers at least one word. Its weight is a sum
of four kinds of term, after which the symbols are closed under unary chains:

    leaf      T(i, i + q) += r(i)                                  a run of q tags
    flank     T(i, j) += l(i + p) · S(i + p, j − q) · r(j − q)     p tags before S, and q after
    product   T(i, j) += Σ_m L(i, m) · R(m, j)
    link      T(i, j) += w · S(i, j)

The factors l and r hold the weights of the tags and the rules, per position.

The chart is cut into square tiles, as in Valiant's algorithm. The tiles of one diagonal do not
depend on each other, so each takes one lane of a vector, and threads share them out. Nearly all of
a product's split points lie between a tile's rows and its columns, and those make a matrix product.
The rest is done cell by cell. The outside pass gathers from wider spans, so it too writes only to
its own tile, and no sum's order depends on how the tiles are shared.
"""

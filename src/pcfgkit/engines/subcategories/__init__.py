"""Inside and outside over a forest of listed edges, for categories that are blocks of symbols.

An item is a category on a span, and holds a vector with a weight for each of its subcategories. An
edge builds an item from two others by one rule, whose weights are a block:

    β_item[a] = Σ_edges Σ_bc w[b, c, a] · β_left[b] · β_right[c]

Item 0 holds the single weight 1 and stands for a missing child, so unary and lexical rules need no
code of their own. A treebank's tree is a forest with one edge per item, and a pruned chart is one
with several. Each item has its own power of two, so length is no limit.
"""

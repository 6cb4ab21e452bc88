"""Inside and outside over only the spans that cross no bracket.

A bracket is a short sentence whose words are its children, and it is itself one word to its parent:
one that each symbol emits with its inside weight on the bracket. So a sentence is a list of items,
children first, and a bracket of k children costs what k words do, however long they are.

An unlabelled bracket gives its weights before unary rules, which its parent applies. A label is a
bracket of one child, which gives only the lowest node with that label. The last item is the root.

Every tree uses each item once, so each item's weights are scaled to sum to 1. The outside pass
hands posteriors down the list, and refills each bracket's chart rather than keeping them all.
"""

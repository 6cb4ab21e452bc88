"""Forward and backward passes over a weighted automaton, in time linear in the sentence.

A row holds every node's weight after p words. An arc reads a word; an edge reads none.

    x_0 = (I − U)⁻¹ · [node is 0]
    x_p = (I − U)⁻¹ · M(word p) · x_{p−1}

U holds the edges and M(w) the arcs that can read w, so a word of an HMM costs S² + S. In float64
rows are scaled by the power of two that brings the one before near 1.

`passes` takes any automaton. Its rows have a lane for each of `TILE` sentences, or one lane if
there are too few. `chain` takes those whose U and M are nearly full tables, as an HMM's are.
"""

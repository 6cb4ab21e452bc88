"""Forward and backward passes over a weighted automaton, in time linear in the sentence.

A row holds every node's weight after p words. An arc reads a lexicon entry; an edge reads nothing.

    β_0 = (I − U)⁻¹ · [node is 0]
    β_p = (I − U)⁻¹ · Σ_e M(e) · β_{p − width(e)}        over the entries e that end at word p

U holds the edges and M(e) the arcs that can read e, so a word of an HMM costs S² + S. In float64
rows are scaled by the power of two that brings the one before near 1.

`passes` takes any automaton, with a lane for each of `TILE` sentences or with one lane.
`hmm_passes` takes those whose U and M are nearly full tables, with a lane for each state.
"""

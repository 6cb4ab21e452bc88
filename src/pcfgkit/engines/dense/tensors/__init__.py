"""Inside and outside for a tensor of log scores [A, Y, Z], in float32 or float64.

The recurrences are those of `engines.dense`. There a vector runs over sentences that share their
rules. Here it runs over symbols, as the tensor's own rows do, so that one short sentence fills it
and little has to be transposed.

`words` reads the tensor once and writes its counts once, `spans` has the recurrences for β and α,
`sentence` runs those and keeps the values in range, and `passes` drives it all.
"""

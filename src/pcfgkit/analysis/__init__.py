"""What is true of a grammar, whatever the sentence: empty rules, unary chains, total mass."""

"""What a grammar says about sentences: scores, counts and charts."""

"""RNA: sequences and structures as training data, and folding."""

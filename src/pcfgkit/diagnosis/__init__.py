"""What is wrong with a grammar, why sentences fail, and what symbols stand for."""

"""From annotated trees to grammars."""

"""Immutable values: rules, grammars, trees and corpora."""

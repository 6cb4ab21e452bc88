"""A dense grammar for `kernels.table`: its best trees and prefixes."""

"""The errors that bad input raises. Each message gives the place, the cause and the remedy."""


class PcfgError(Exception):
    """Base of every error that pcfgkit raises for bad input."""


class FormatError(PcfgError, ValueError):
    """Text does not follow its format, or a format cannot express a value."""


class FileError(PcfgError, OSError):
    """A file cannot be read or written."""


class GrammarError(PcfgError, ValueError):
    """Rules, weights or a start symbol do not make a grammar."""


class DivergenceError(GrammarError):
    """A sum over a grammar's trees is infinite."""


class UsageError(PcfgError, ValueError):
    """An argument is of the wrong kind or out of range."""


class NoParseError(PcfgError, ValueError):
    """A job needs at least one sentence that parses, and has none."""


class LimitError(PcfgError):
    """A job is larger than a stated limit, or than the machine's memory."""

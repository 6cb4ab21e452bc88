"""CPU seconds to save and load a large grammar in each format: `loading.py [RULES]`."""

import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from measure import check_same, timed
from table import heading, line, megabytes, processor

import pcfgkit as pk

NAMES = "g.pcfg", "g.pcfg.gz", "g.lt", "g.gr", "g.grammar", "g.rules", "g.npz"


def main(rules: int) -> None:
    """Half of the rules are binary, and half are lexical with a new word in every fifth."""
    words = [f"w{index}" for index in range(rules // 10)]
    grammar = pk.random_grammar([words], round((rules / 2) ** (1 / 3)) - 3, 5)
    print(processor(), grammar, heading("File", "Size", "Save", "Load"), sep="\n\n")
    with tempfile.TemporaryDirectory() as folder:
        for name in NAMES:
            path = Path(folder, name)
            saving, _ = timed(partial(grammar.save, path), time.process_time)
            loading, loaded = timed(partial(pk.Grammar.load, path), time.process_time)
            check_same(f"loading {name}", len(grammar.rules), len(loaded.rules))
            size = megabytes(path.stat().st_size)
            print(line(name, size, f"{saving:.2f}", f"{loading:.2f}"), flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)

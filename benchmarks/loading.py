"""CPU seconds to save and load a large grammar in each format: `loading.py [RULES]`."""

import sys
import tempfile
import time
from pathlib import Path

import pcfgkit as pk

NAMES = "g.pcfg", "g.pcfg.gz", "g.lt", "g.gr", "g.grammar", "g.rules", "g.npz"


def main(rules):
    """Half of the rules are binary, and half are lexical with a new word in every fifth."""
    words = [f"w{index}" for index in range(rules // 10)]
    grammar = pk.random_grammar([words], round((rules / 2) ** (1 / 3)) - 3, 5)
    print(grammar, "format\tMB\tsave\tload", sep="\n")
    with tempfile.TemporaryDirectory() as folder:
        for name in NAMES:
            path = Path(folder, name)
            start = time.process_time()
            grammar.save(path)
            saved = time.process_time()
            loaded = pk.Grammar.load(path)
            seconds = f"{saved - start:.2f}\t{time.process_time() - saved:.2f}"
            assert len(loaded.rules) == len(grammar.rules)
            print(f"{name}\t{path.stat().st_size / 1e6:.0f}\t{seconds}", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)

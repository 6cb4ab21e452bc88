"""Prints the table of pcfgkit's speed beside its peers'. See docs/benchmarks.md."""

import argparse
import multiprocessing
import pkgutil
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import table
from measure import JustCompiled
from table import Result, Row


def _result(row: Row, options: argparse.Namespace) -> Result:
    return pkgutil.resolve_name(row.function)(options, *row.arguments)


def _in_new_process(row: Row, options: argparse.Namespace) -> Result:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_result, row, options).result()


def measured(row: Row, options: argparse.Namespace) -> Result:
    """In a process that has run nothing else, not even the compiler."""
    try:
        return _in_new_process(row, options)
    except JustCompiled:
        return _in_new_process(row, options)


def _existing(text: str) -> Path:
    if not Path(text).exists():
        raise argparse.ArgumentTypeError(f"{text} does not exist")
    return Path(text).resolve()


def _rows(name: str) -> list[Row]:
    if rows := table.rows_named(name):
        return rows
    names = ", ".join(row.name for row in table.ROWS)
    raise argparse.ArgumentTypeError(f"{name} is not a row; choose from {names}")


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("data", type=_existing, metavar="DATA", help="a folder that holds gum/, craft/ and brent/")
    add("--io", type=_existing, metavar="PATH", help="Mark Johnson's io, built")
    add("--tn-pcfg", type=_existing, metavar="PATH", help="a copy of sustcsonglin/TN-PCFG")
    add("--berkeley", type=_existing, metavar="JAR", help="BerkeleyParser-1.7.jar")
    add(
        "--only",
        type=_rows,
        nargs="+",
        default=[table.ROWS],
        metavar="ROW",
        help="rows such as hmm/16, or families such as neural or rank-250",
    )
    add("--seconds", type=float, default=2.0, help="the budget of each timing (default: 2)")
    add("--cycles", type=int, default=4, help="of split-merge (default: 4)")
    add("--part", choices=("dev", "test"), default="dev", help="what split-merge parses")
    return parser.parse_args()


def main() -> None:
    options, notes, failed = _options(), [], False
    print(f"{table.processor()}\n\n{table.heading(*table.COLUMNS)}", flush=True)
    for row in dict.fromkeys(row for rows in options.only for row in rows):
        try:
            result = measured(row, options)
            remarks = result.notes
        except ModuleNotFoundError as error:
            result, remarks = table.NOT_RUN, [f"{error.name} is not installed"]
        except Exception as error:  # The other rows still run.
            result, remarks, failed = "failed", [f"{type(error).__name__}: {error}"], True
        print(table.row_line(row, result), flush=True)
        if remarks:
            notes.append(f"- **{row.name}**: {'; '.join(remarks)}")
    print("", *notes, sep="\n")
    raise SystemExit(int(failed))


if __name__ == "__main__":
    main()

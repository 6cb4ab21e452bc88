"""Saves training's state, so that a killed run can go on to the same bits.

A checkpoint is one `.npz` file, replaced atomically. Its `header` is JSON: the format's version,
digests of what the run depends on, and the state's fields, of which arrays are stored beside it.
"""

import dataclasses
import hashlib
import io
import json
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from pcfgkit.errors import FileError, FormatError, UsageError
from pcfgkit.formats.files import FilePath, reporting
from pcfgkit.formats.output import check_writable, remove_drafts, writing
from pcfgkit.learn.fit import Fit
from pcfgkit.learn.state import State
from pcfgkit.learn.trainer import Trainer
from pcfgkit.model.grammar import Grammar

VERSION = 1
FILE_NAME, LOCK_NAME = "checkpoint.npz", ".lock"

_Saved = TypeVar("_Saved")


class OtherCorpusError(UsageError):
    """A checkpoint belongs to a run on other sentences."""


class CheckpointFile:
    """Holds one state of one run, which `run` describes in JSON values.

    No other run can use the folder until this is closed or dropped, or fails to load.
    """

    def __init__(self, folder: FilePath, run: Mapping[str, Any]) -> None:
        from filelock import FileLock, Timeout  # Not at the top: it is slow to import.

        self._path, self._run = Path(folder, FILE_NAME), run
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise FileError(
                f"cannot make the folder {folder}: {error.strerror}; choose another"
            ) from None
        self._lock = FileLock(Path(folder, LOCK_NAME), thread_local=False)
        with reporting("write", str(self._path)):
            try:
                self._lock.acquire(blocking=False)
            except Timeout:
                raise FileError(
                    f"another run is using the checkpoint folder {folder}; wait for that run or "
                    "stop it (in Python, close its iterator), or use another folder"
                ) from None

    def close(self) -> None:
        self._lock.release()

    def write(self, fields: Any, arrays: Mapping[str, Any]) -> None:
        header = {"version": VERSION, "run": self._run, "state": fields}
        archive = io.BytesIO()  # On a full disk, an older NumPy's own write prints a traceback.
        np.savez(archive, header=np.array(json.dumps(header)), **arrays)
        with writing(self._path) as stream:
            stream.write(archive.getbuffer())

    def read(self, restore: Callable[[Any, Mapping[str, Any]], _Saved]) -> _Saved | None:
        """`restore(fields, arrays)`, or None if nothing is saved yet."""
        try:
            with reporting("write", str(self._path)):
                remove_drafts(self._path)
            check_writable(self._path)
            return self._read(restore)
        except BaseException:
            self.close()  # A notebook keeps the traceback, and so would keep the lock.
            raise

    def _read(self, restore: Callable[[Any, Mapping[str, Any]], _Saved]) -> _Saved | None:
        if not self._path.exists():
            return None
        try:
            with self._path.open("rb") as stream, np.load(stream, allow_pickle=False) as arrays:
                header = json.loads(str(arrays["header"]))
                self._check(header)
                return restore(header["state"], arrays)
        except UsageError:
            raise
        except (OSError, EOFError, ValueError, KeyError, TypeError, zipfile.BadZipFile) as error:
            raise FormatError(
                f"{self._path} is damaged or is no checkpoint ({error}); delete it to start afresh"
            ) from None

    def refuse_if_past(self, reached: int, wanted: int, unit: str) -> None:
        if reached > wanted:
            self.close()
            raise UsageError(
                f"{self._path} is already at {unit} {reached}; ask for at least that "
                f"many {unit}s, or use another folder"
            )

    def _check(self, header: Mapping[str, Any]) -> None:
        if header["version"] > VERSION:
            raise UsageError(f"{self._path} was saved by a newer pcfgkit; upgrade to resume it")
        for name, value in header["run"].items():
            if self._run.get(name) != value:
                raise (OtherCorpusError if name.endswith("corpus") else UsageError)(
                    f"{self._path} belongs to a run with another {name}; repeat that run's "
                    "command, or use another folder"
                )


class Checkpoint(CheckpointFile):
    """For `train`."""

    def __init__(self, folder: FilePath, trainer: Trainer) -> None:
        self._trainer, settings = trainer, dataclasses.asdict(trainer.settings)
        if trainer.settings.restarts == 1:
            del settings["iterations"]  # A longer run passes through the same states.
        run = {
            "grammar": _digest(trainer.grammar),
            "corpus": trainer.data.digest(),
            "held-out corpus": trainer.heldout and trainer.heldout.digest(),
            **{f"setting of {name}": value for name, value in settings.items()},
        }
        super().__init__(folder, run)

    def save(self, state: State) -> None:
        arrays: dict[str, Any] = {}
        self.write(_flatten(state, "", arrays), arrays)

    def load(self) -> State | None:
        """The saved state, or None if there is none yet."""
        state = self.read(lambda fields, arrays: State(**self._restore(fields, arrays)))
        if state:
            self.refuse_if_past(state.iteration, self._trainer.settings.iterations, "iteration")
        return state

    def _restore(self, fields: Mapping[str, Any], arrays: Mapping[str, Any]) -> dict[str, Any]:
        values = {}
        for name, value in fields.items():
            if name == "kept" and value:
                value = Fit(**self._restore(value, arrays))
            elif isinstance(value, str):
                value = arrays[value]
            elif name in ("rank", "unparsed", "heldout_best") and value is not None:
                value = tuple(value)
            values[name] = self._trainer.grammar.with_weights(value) if name == "grammar" else value
        return values


def _flatten(record: State | Fit, prefix: str, arrays: dict[str, Any]) -> dict[str, Any]:
    """The fields as JSON values, in which a string names one of the arrays."""
    fields = {}
    for name, value in vars(record).items():
        if isinstance(value, Fit):
            value = _flatten(value, f"{name}_", arrays)
        elif isinstance(value, np.ndarray | Grammar):
            arrays[prefix + name] = value.weights if isinstance(value, Grammar) else value
            value = prefix + name
        fields[name] = value
    return fields


def _digest(grammar: Grammar) -> str:
    table = grammar.table
    digest = hashlib.sha256(json.dumps([table.nonterminals, table.words, grammar.start]).encode())
    structure = table.parents, table.offsets, table.children
    for array in *structure, grammar.weights, grammar.pseudocounts, *grammar.constraints[:2]:
        digest.update(array.tobytes())
    return digest.hexdigest()

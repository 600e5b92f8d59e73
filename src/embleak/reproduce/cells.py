"""Finished experiments, each in a file of its own, so that a run resumes and can be extended."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from embleak import workers
from embleak.cache import digest
from embleak.files import PathLike, check_output, whole_file

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

# Part of every cell's name: raise it with any change that would alter a result.
_RECIPE = 3


@contextmanager
def output_folder(output: PathLike | None, paper: str, inputs: Sequence[Path]) -> Iterator[Path]:
    """Without `output`, nothing outlasts the run."""
    if output is None:
        with TemporaryDirectory() as folder:
            yield Path(folder)
    else:
        for name in (f"{paper}.html", f"{paper}.json", "cells/cell.json"):
            check_output(Path(output, name), inputs=inputs)
        yield Path(output)


@dataclass(frozen=True)
class Cells:
    """The fields of a cell are plain JSON values."""

    output: Path
    scope: Sequence[object]  # what all of these cells have in common: the data, the seed, ...

    def path(self, key: Sequence[object]) -> Path:
        """With no suffix, a folder for the cell's unfinished work."""
        return self.output / "cells" / f"{self._prefix}-{digest(key)}"

    def get[Cell: DataclassInstance, Key: Sequence[object]](
        self,
        kind: type[Cell],
        keys: Sequence[Key],
        run: Callable[[Key], Cell],
        is_enough: Callable[[Key, Cell], bool] = lambda *_: True,
    ) -> list[Cell]:
        """Run those that are missing, on a cluster if there is one."""
        paths = [self.path(key).with_suffix(".json") for key in keys]
        missing = {
            path: key
            for path, key in zip(paths, keys, strict=True)
            if (cell := _read(kind, path)) is None or not is_enough(key, cell)
        }
        for path, made in zip(missing, workers.spread(run, missing.values()), strict=True):
            with whole_file(path, private=True) as draft:
                draft.write_text(json.dumps(asdict(made), allow_nan=False), encoding="utf-8")
        return [cell for path in paths if (cell := _read(kind, path))]

    def kept[Cell: DataclassInstance](self, kind: type[Cell]) -> list[Cell]:
        paths = sorted(self.output.joinpath("cells").glob(f"{self._prefix}-*.json"))
        return [cell for path in paths if (cell := _read(kind, path))]

    @property
    def _prefix(self) -> str:
        return digest([_RECIPE, *self.scope])


def _read[Cell: DataclassInstance](kind: type[Cell], path: Path) -> Cell | None:
    try:
        return kind(**json.loads(path.read_text(encoding="utf-8")))
    except OSError, ValueError, TypeError:
        return None

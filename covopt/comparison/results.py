"""What `covopt.compare` returns."""

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from covopt.comparison import plots, table
from covopt.comparison.trial import Trial
from covopt.io.folder import publishing
from covopt.io.output_names import COMPARISON_FILES
from covopt.io.outputs import as_text, write_csv

Place: TypeAlias = str | os.PathLike[str]


@dataclass(frozen=True, repr=False)
class Comparison:
    """One `Trial` for each problem and solver. Printing it gives the table."""

    trials: tuple[Trial, ...]
    tol: float

    def __repr__(self) -> str:
        return self.summary()

    def __iter__(self) -> Iterator[Trial]:
        return iter(self.trials)

    def summary(self) -> str:
        return table.text(self.trials)

    def to_frame(self) -> Any:
        """The trials as a pandas frame."""
        import pandas as pd

        return pd.DataFrame(table.records(self.trials))

    def to_csv(self, file: Place) -> None:
        """The trials at full precision. What was not measured is an empty cell."""
        records = table.records(self.trials)
        rows = ([_cell(value) for value in record.values()] for record in records)
        write_csv(Path(file), [list(records[0]), *rows])

    def plot_accuracy(self, file: Place | None = None) -> Any:
        """Time against measured error, as a matplotlib figure; it is saved if a file is given."""
        return _saved(plots.time_against_accuracy(self.trials, self.tol), file)

    def plot_profile(self, file: Place | None = None) -> Any:
        """The performance profile, as a matplotlib figure; it is saved if a file is given."""
        return _saved(plots.performance_profile(self.trials), file)

    def write(self, folder: Place) -> None:
        """Write comparison.csv, accuracy.png and profile.png: all of them, or none.

        They take the place of the files of an earlier run, as with `--out`.
        """
        writers = (self.to_csv, self.plot_accuracy, self.plot_profile)
        with publishing(Path(folder)) as aside:
            for name, write in zip(COMPARISON_FILES, writers, strict=True):
                write(aside / name)


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return as_text(value)
    return None if isinstance(value, float) and math.isnan(value) else value


def _saved(figure: Any, file: Place | None) -> Any:
    if file is not None:
        figure.savefig(file, dpi=110)
    return figure

"""Where a job's data come from: a file, a generator, or a data set that scikit-learn ships."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from covopt._utils.errors import InputError
from covopt._utils.phrases import choices_for, columns_named
from covopt.core.table import Table, as_square, as_table
from covopt.io.cells import Cells, Dialect, read_cells
from covopt.io.observations import table_from
from covopt.io.selection import Selection
from covopt.io.tables import matrix_from

DATASETS = ("breast_cancer", "diabetes", "digits", "iris", "linnerud", "wine")


@dataclass(frozen=True, kw_only=True)
class DataOptions(Dialect, Selection):
    """How to read the data.

    Parameters
    ----------
    sheet
        The name of the sheet to read, in a workbook that has several.
    matrix
        The data are a covariance or correlation matrix, not observations. The repairs assume so.
    n
        The sample size behind a matrix.
    header
        Whether the first row of a table has labels. Needed only if they are numbers or absent.
    transpose
        The file has one row a variable, named in its first column, and one column an observation.
        The other options speak of the table after it is turned.
    log_returns
        Replace prices by the differences of their logarithms.
    """

    sheet: str | None = None
    matrix: bool = False
    n: int | None = None
    header: bool | None = None
    transpose: bool = False
    log_returns: bool = False


def cells_of(path: Path, options: DataOptions) -> Cells:
    cells = read_cells(path, options, options.sheet)
    return cells.transposed() if options.transpose else cells


def from_file(path: Path, options: DataOptions) -> Table:
    cells = cells_of(path, options)
    if options.matrix:
        return matrix_from(cells, options)
    return table_from(cells, options, options.header)


def from_dataset(name: str, options: DataOptions) -> Table:
    from sklearn import datasets

    if name not in DATASETS:
        raise InputError(f"There is no data set {name!r}. {choices_for(name, DATASETS)}")
    bundle: Mapping[str, Any] = getattr(datasets, f"load_{name}")()
    labels = tuple(map(str, bundle["feature_names"]))
    return _selected(Table(np.asarray(bundle["data"], dtype=float), labels), options)


def from_values(values: Any, options: DataOptions) -> Table:
    return _selected(as_table(values), options)


def _selected(table: Table, options: DataOptions) -> Table:
    if options.transpose:
        table = as_table(table.values.T)
    kept = options.positions(table.labels)
    if options.matrix:
        table = as_square(table, "The matrix")
    values = table.values[kept] if options.matrix else table.values
    return Table(values[:, kept], tuple(table.labels[j] for j in kept))


def log_returns(prices: Table) -> Table:
    if wrong := prices.labels_where(((prices.values <= 0) | np.isinf(prices.values)).any(axis=0)):
        raise InputError(f"Log returns need finite prices above 0, unlike {columns_named(wrong)}.")
    returns = np.diff(np.log(prices.values), axis=0)
    return Table(returns, prices.labels, (*prices.notes, "Prices were turned into log returns."))

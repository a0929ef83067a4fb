"""What all the pictures share: axes, colours, and text that is never read as markup."""

from collections.abc import Sequence
from typing import Any, TypeAlias, TypeVar

from covopt._utils.errors import InputError
from covopt._utils.phrases import printable

Axes: TypeAlias = Any
Figure: TypeAlias = Any
T = TypeVar("T")

# Okabe and Ito's vermilion and blue, which colour-blind readers can tell apart.
POSITIVE, NEGATIVE, MUTED = "#D55E00", "#0072B2", "#777777"
LITERAL = {"parse_math": False, "usetex": False}
_LONGEST_LABEL = 28


def axes_for(ax: Axes | None, inches: tuple[float, float] = (7.0, 4.2)) -> Axes:
    """The given axes, or those of a new figure."""
    if ax is not None:
        return ax
    from matplotlib.figure import Figure

    ax = Figure(figsize=inches, layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def finished(ax: Axes, title: str, x: str = "", y: str = "") -> Figure:
    """Name the picture and its axes, and return the whole figure."""
    ax.set_title(printable(title), fontsize=11, **LITERAL)
    ax.set_xlabel(printable(x), **LITERAL)
    ax.set_ylabel(printable(y), **LITERAL)
    return ax.figure.figure


def add_legend(ax: Axes, handles: Sequence[Any], names: Sequence[str], **placement: Any) -> None:
    # The names are set afterwards, as matplotlib hides those that start with an underscore.
    legend = ax.legend(handles, ["-"] * len(handles), frameon=False, fontsize=9, **placement)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, **LITERAL)


def plain_ticks(axis: Any) -> None:
    """Ordinary numbers on a logarithmic axis."""
    from matplotlib.ticker import LogLocator, NullFormatter

    low, high = sorted(axis.get_view_interval())
    if low > 0 and high < 300 * low:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(NullFormatter())


def short(label: object) -> str:
    """The label as text, with the middle of a very long one left out."""
    text, half = printable(label), _LONGEST_LABEL // 2
    return text if len(text) <= _LONGEST_LABEL else f"{text[: half - 1]}…{text[-half:]}"


def required(kind: type[T], given: object, source: str) -> T:
    if not isinstance(given, kind):
        raise InputError(f"This plot needs what {source} returns, not {type(given).__name__}.")
    return given

"""Save, load and verify."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from covopt._utils.errors import InputError, UnheldConstraintError, VerificationError
from covopt._utils.files import File
from covopt._utils.versions import versions
from covopt.core.certificate import Certificate
from covopt.core.problem import Estimator
from covopt.core.result import Result
from covopt.storage import container
from covopt.storage.consistency import require_consistent
from covopt.storage.problems import CannotRecomputeError, require_whole
from covopt.storage.records import (
    EarlierCertificate,
    UncheckedCertificate,
    result_from,
    result_record,
)
from covopt.storage.replay import replay
from covopt.storage.values import Encoder, decoded

# What the readers of zip, JSON and .npy raise, and what a manifest with the wrong content causes.
_DAMAGE = (
    *(
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        OSError,
        RuntimeError,
        SyntaxError,
        ArithmeticError,
    ),
    *(ValueError, LookupError, TypeError, AttributeError),
)

EARLIER = "It was certified under the rules of an earlier release, and misses the present ones."


def save(result: Result, file: File, observations: bool = False) -> None:
    """See `Result.save`."""
    encode = Encoder()
    record = result_record(result, observations or result.problem.reads_observations)
    container.write(file, {"versions": versions(), "result": encode(record)}, encode.arrays)


def load(file: File, problem: Estimator | None = None) -> Result:
    """Read a saved result. No code is run from the file.

    Its certificate is checked as by `verify`. Where that needs a function or class of the user's
    own and `problem` is not given, the result opens whole but is not `certified`, and a note says
    why. So does one that was certified under earlier, weaker rules and misses the present ones.
    """
    stored, writer = _read(file)
    try:
        fresh = _recomputed(file, stored, writer, problem)
    except CannotRecomputeError as error:
        return _unchecked(stored, f"Not certified, since it could not be checked: {error}")
    except InputError as error:
        # An earlier release matched some labels otherwise, and what it saved must still open.
        if problem is not None or not isinstance(stored.certificate, EarlierCertificate):
            raise
        return _unchecked(stored, f"Not certified, since it fails the present checks: {error}")
    return _with_certificates_of(stored, fresh)


def verify(file: File, problem: Estimator | None = None) -> Certificate:
    """Recompute a saved result's certificate from its data and points, with no solver.

    `problem` is needed if it has a function or an unregistered class of the user's own. Raises
    `InputError` for a damaged file, and `VerificationError` if a claim in it does not hold.
    This shows neither who made the file nor where its data came from.
    """
    return verified(file, problem).certificate


def verified(file: File, problem: Estimator | None = None) -> Result:
    """The saved result with its recomputed certificate."""
    return _recomputed(file, *_read(file), problem)


def _read(file: File) -> tuple[Result, dict[str, str]]:
    with _naming_damage(file):
        manifest, arrays = container.read(file)
        return result_from(decoded(manifest["result"], arrays)), dict(manifest["versions"])


def _recomputed(
    file: File, stored: Result, writer: dict[str, str], problem: Estimator | None
) -> Result:
    if not isinstance(problem, Estimator | None):
        raise InputError(f"problem must be a problem, such as Clime(lam=0.1), not {problem!r:.60}.")
    problem = problem or stored.problem
    try:
        require_consistent(stored)
    except VerificationError as error:
        raise VerificationError(f"{file} is rejected. {error}") from None
    for part in filter(None, (problem, stored.repair)):
        require_whole(part)
    try:
        with _naming_damage(file):
            fresh = replay(problem, stored)
    except UnheldConstraintError as error:
        if not isinstance(stored.certificate, EarlierCertificate):
            raise VerificationError(f"{file} is rejected. {error}") from None
        return _unchecked(stored, f"{EARLIER} {error}")
    except VerificationError as error:
        conic = any("conic" in part.scaled.point.hints for part in (stored, *stored.stages))
        if conic and writer.get("cvxpy") != versions()["cvxpy"]:
            raise CannotRecomputeError(
                f"{file} cannot be verified here: its residual certificate is for the conic form "
                f"of cvxpy {writer.get('cvxpy')}. Install that version."
            ) from error
        raise VerificationError(f"{file} is rejected. {error}") from None
    if stored.certificate.certified and not fresh.certificate.certified:
        return replace(fresh, notes=(*fresh.notes, f"{EARLIER} Solve it again."))
    return fresh


def _with_certificates_of(stored: Result, fresh: Result) -> Result:
    """Rounding differs between machines, and what was saved should read the same on all."""
    if isinstance(fresh.certificate, UncheckedCertificate):
        return fresh
    stages = tuple(map(_with_certificates_of, stored.stages, fresh.stages))
    certificate = stored.certificate
    if isinstance(certificate, EarlierCertificate):
        certified = certificate.certified and fresh.certificate.certified
        certificate = replace(fresh.certificate, certified=certified, objective=stored.objective)
    return replace(fresh, certificate=certificate, stages=stages)


def _unchecked(stored: Result, note: str) -> Result:
    """The result as it was saved, less the claims that only a check could back."""
    figures: dict[str, Any] = vars(stored.certificate) | {"certified": False, "error_bound": None}
    certificate = UncheckedCertificate(**figures, claim=stored.certificate, note=note)
    stages = tuple(_unchecked(stage, note) for stage in stored.stages)
    return replace(stored, certificate=certificate, stages=stages, notes=(*stored.notes, note))


@contextmanager
def _naming_damage(file: File) -> Iterator[None]:
    try:
        yield
    except (InputError, FileNotFoundError, IsADirectoryError, PermissionError):
        raise
    except _DAMAGE as error:
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
        cause = f"it lacks {error}" if isinstance(error, KeyError) else cause
        raise InputError(f"{file} is damaged, or is no saved result: {cause}.") from error

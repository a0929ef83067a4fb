"""covopt against the fastest peer of each job, side by side on one thread.

It installs pyhuge with pip and the R packages with micromamba, and rewrites the rows of the jobs
that it ran in the table of docs/benchmarks.md.
"""

import argparse
import re
from pathlib import Path

from races import JOBS
from timing import timed

PAGE = Path(__file__).parents[2] / "docs" / "benchmarks.md"
HEADER = "| job | case | covopt, s | peer | its s | as accurate | speed-up | target |"


def row(job, race):
    seconds, ours = timed(race.ours)
    if hasattr(ours, "certificate") and not ours.certificate.certified:
        raise RuntimeError(f"{job}, {race.case}: {ours.certificate}")
    theirs, accurate = race.rival(ours)
    if theirs is None:
        return f"| {job} | {race.case} | {seconds:.3g} | {race.peer} | fails | no | | |"
    missed = "" if theirs / seconds >= race.target else ", **missed**"
    return (
        f"| {job} | {race.case} | {seconds:.3g} | {race.peer} | {theirs:.3g} | "
        f"{'' if accurate is None else 'yes' if accurate else 'no'} | "
        f"{_ratio(theirs / seconds)} | {_ratio(race.target)}{missed} |"
    )


def _ratio(value):
    return f"1/{1 / value:.1f}" if value < 1 else f"{value:.1f}" if value < 10 else f"{value:.0f}"


def record(job, rows):
    """Replace one job's rows in the page."""
    before, _, rest = PAGE.read_text(encoding="utf-8").partition(HEADER + "\n")
    table, after = re.split(r"(?m)^(?!\|)", rest, maxsplit=1)
    rule, *old = table.splitlines()
    by_job = {name: [line for line in old if line.startswith(f"| {name} |")] for name in JOBS}
    lines = [line for kept in (by_job | {job: rows}).values() for line in kept]
    PAGE.write_text(before + "\n".join([HEADER, rule, *lines, after]), encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help=f"Default: all of {', '.join(JOBS)}.")
    for job in parser.parse_args().jobs or JOBS:
        rows = []
        for race in JOBS[job]():
            rows.append(row(job, race))
            print(rows[-1], flush=True)
        record(job, rows)

"""List the problems, pilots, structures, constraints and solvers."""

import argparse
from collections.abc import Sequence

from covopt.cli.status import Status
from covopt.core import registry
from covopt.core.parameters import headline
from covopt.core.summary import aligned


def run(arguments: Sequence[str]) -> Status:
    argparse.ArgumentParser(prog="covopt list", description=__doc__).parse_args(arguments)
    for entries in (
        registry.problems,
        registry.pilots,
        registry.structures,
        registry.constraints,
        registry.solvers,
    ):
        print(f"{entries.kind}s:")
        print(aligned([(f"  {name}", headline(entries[name])) for name in entries]), end="\n\n")
    print("'covopt solve PROBLEM --help' shows a problem's formula and options.")
    return Status.OK

"""The `covopt` command: dispatch, and errors as messages and exit statuses."""

import argparse
import shlex
import sys
from collections.abc import Sequence

import covopt
from covopt._utils.errors import InputError, NoSolutionError, SolverError, VerificationError
from covopt._utils.phrases import printable
from covopt.cli import (
    compare_command,
    list_command,
    sample_size_command,
    solve_command,
    verify_command,
)
from covopt.cli.early_failure import clearing_on_failure
from covopt.cli.invocation import command_line
from covopt.cli.status import EXPLANATION, Status
from covopt.core.parameters import headline
from covopt.core.plugins import load_plugin

# Each module has run(arguments) -> Status, and parses its own arguments.
COMMANDS = {
    "list": list_command,
    "solve": solve_command,
    "compare": compare_command,
    "verify": verify_command,
    "sample-size": sample_size_command,
}
_WITH_OUT = ("solve", "compare")


def main(arguments: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    # Plug-ins are read first, wherever they stand, since a command's options depend on them.
    plugins = argparse.ArgumentParser(prog="covopt", add_help=False, allow_abbrev=False)
    plugins.add_argument(
        "--plugin",
        action="append",
        default=[],
        metavar="FILE",
        help="Run this Python file first, for the problems, solvers and pilots that it registers. "
        "It goes with any command, and may be repeated.",
    )
    parser = argparse.ArgumentParser(
        prog="covopt",
        parents=[plugins],
        allow_abbrev=False,
        description=covopt.__doc__,
        epilog="\n".join(
            ["commands:", *(f"  {n:13}{headline(m)}" for n, m in COMMANDS.items()), "", EXPLANATION]
        ),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"covopt {covopt.__version__}")
    parser.add_argument("command", choices=COMMANDS, help="see 'covopt COMMAND --help'")
    parser.add_argument("rest", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    early, rest = plugins.parse_known_args(arguments)
    parsed = parser.parse_args(rest)
    command_line.set(shlex.join(["covopt", *(sys.argv[1:] if arguments is None else arguments)]))
    try:
        with clearing_on_failure(parsed.rest if parsed.command in _WITH_OUT else []):
            for file in early.plugin:
                load_plugin(file)
        return int(COMMANDS[parsed.command].run(parsed.rest))
    except VerificationError as error:
        return _fail(str(error), Status.REJECTED)
    except InputError as error:
        return _fail(str(error), Status.BAD_INPUT)
    except OSError as error:
        return _fail(f"{error.filename or 'error'}: {error.strerror or error}.", Status.BAD_INPUT)
    except MemoryError:
        return _fail("Out of memory. Use fewer columns, or the native solver.", Status.UNCERTIFIED)
    except NoSolutionError as error:
        return _fail(str(error), Status.NO_SOLUTION)
    except SolverError as error:
        return _fail(str(error), Status.UNCERTIFIED)
    except KeyboardInterrupt:
        return _fail("Interrupted.", Status.INTERRUPTED)


def _fail(message: str, status: Status) -> int:
    print(f"covopt: {printable(message)}", file=sys.stderr)
    return int(status)

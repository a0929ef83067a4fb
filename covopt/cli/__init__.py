"""The command line."""

from covopt.cli.main import main

__all__ = ["main"]

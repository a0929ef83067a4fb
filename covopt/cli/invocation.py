"""The whole command that is running, for a report to repeat."""

from contextvars import ContextVar

command_line: ContextVar[str | None] = ContextVar("command_line", default=None)

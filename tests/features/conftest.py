"""These tests drive the command line on one shared fleet, as those of `tests/command` do."""

from tests.command.conftest import bare, command, name, shared

__all__ = ["bare", "command", "name", "shared"]

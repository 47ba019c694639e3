"""The `samebits` command: run a subcommand, and turn its outcome into an exit status."""

import os
import sys
from collections.abc import Sequence

from samebits.cli.commands import COMMANDS
from samebits.cli.parser import parse_arguments


def _discard_unwritable_output() -> None:
    """If buffered output cannot be written, drop it. Python would otherwise print a second error at exit."""
    try:
        if sys.stdout is not None:
            sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line `arguments`, by default `sys.argv[1:]`.

    Return 0 on success, 1 if `verify` or `diff` finds a difference, 2 after an error, 130 after an interrupt, and 141
    if the reader closed the pipe.
    """
    try:
        options = parse_arguments(arguments)
        if sys.stdout is None and options.output is None:
            raise OSError("expected an open standard output, got a closed one")
        status = COMMANDS[options.command](options)
        if sys.stdout is not None:
            sys.stdout.flush()
        return status
    except BrokenPipeError:
        return 141
    except KeyboardInterrupt:
        return 130
    except (ValueError, TypeError, OverflowError, OSError, MemoryError, RuntimeError) as error:
        if sys.stderr is not None:  # `print` would fall back to standard output.
            print(f"samebits: {str(error) or 'out of memory'}", file=sys.stderr)
        return 2
    finally:
        _discard_unwritable_output()

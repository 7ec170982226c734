"""The `voxray` command."""

from __future__ import annotations

import io
import logging
import os
import signal
import sys
import warnings
from collections.abc import Sequence

from . import describe, draw, options, report

_COMMANDS = {"devices": describe.devices, "info": describe.info, "render": draw.render, "movie": draw.movie}


def run(arguments: Sequence[str]) -> int:
    """Gives the exit code."""
    try:
        parsed = options.parser().parse_args(arguments)
        return _COMMANDS[parsed.command](parsed)
    except BrokenPipeError:
        raise
    except report.FAILURES as error:
        report.failure(error)
        return report.USAGE if isinstance(error, report.UsageError) else report.FAILED
    except KeyboardInterrupt:
        report.say("interrupted")
        return 128 + signal.SIGINT


def main() -> int:
    logging.disable()  # Readers log the faults that then reach the user as one line.
    warnings.showwarning = lambda message, *_, **__: report.say(f"warning: {message}")
    # Leaving by an exception removes a half-written output.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        code = run(sys.argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:  # As after `| head`. Python would fail again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return report.FAILED
    return code

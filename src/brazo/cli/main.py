"""Parses the command line, and turns errors into messages."""

import argparse
import io
import os
import shlex
import sys
from collections.abc import Sequence
from contextlib import redirect_stderr

from brazo._base.errors import COMMAND, InputError, StoreError
from brazo._base.passwords import without_passwords
from brazo._base.version import __version__
from brazo.cli import (
    analyze,
    bound,
    compare,
    evaluate,
    experiment,
    identify,
    plan,
    play,
    policies,
    serve,
    sweep,
    trace,
)
from brazo.cli.options import check_combinations, check_report_path
from brazo.cli.parser import CommandParser, padded
from brazo.presentation.text import printable

COMMANDS = (
    compare,
    sweep,
    identify,
    analyze,
    evaluate,
    plan,
    serve,
    experiment,
    bound,
    trace,
    play,
    policies,
)
BAD_INPUT, INTERRUPTED, PIPE_CLOSED = 2, 130, 141


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="brazo", description="Multi-armed bandits.")
    parser.add_argument("--version", action="version", version=f"brazo {__version__}")
    commands = parser.add_subparsers(
        dest="command", required=True, metavar="COMMAND", parser_class=CommandParser
    )
    for module in COMMANDS:
        name = module.__name__.rpartition(".")[2]
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
        if module is not serve:  # which has no answer to print
            command.add_argument("--json", action="store_true", help="print one JSON document")
    return parser


def _parsed(arguments: list[str]) -> argparse.Namespace:
    complaint = io.StringIO()
    try:
        with redirect_stderr(complaint):
            return build_parser().parse_args(padded(arguments))
    finally:  # argparse quotes whatever it does not understand
        sys.stderr.write(without_passwords(complaint.getvalue(), arguments))


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = sys.argv[1:] if arguments is None else list(arguments)
    options = _parsed(arguments)
    options.command_line = shlex.join(["brazo", *arguments])
    before = COMMAND.set(options.command)
    try:
        check_combinations(options)
        check_report_path(options)
        options.run(options)
        sys.stdout.flush()
    except (InputError, StoreError, MemoryError) as error:
        message = str(error) or "There is not enough memory for this job."
        lines = without_passwords(message, arguments).split("\n")
        print("brazo: " + "\n".join(map(printable, lines)), file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        print("brazo: stopped.", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    finally:
        COMMAND.reset(before)
    return 0

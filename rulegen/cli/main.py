"""The entry point. A command's module loads only when that command runs."""

import argparse
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from rulegen.common.formatting import escape_unprintable
from rulegen.errors import RulegenError

# Parsed rows have no reference cycles, so frequent garbage collection only slows reading.
_GC_THRESHOLD = 200_000
_EXIT_USAGE, _EXIT_INTERRUPTED, _EXIT_BROKEN_PIPE = 2, 130, 141

COMMANDS = {
    "fit": "learn a model from a table",
    "predict": "classify rows, with ranked candidates and reasons",
    "evaluate": "compute metrics on labelled rows",
    "show": "print a model's rules",
    "report": "write an HTML report on a model",
    "audit": "list the rows with suspected label errors",
    "export": "write the rules as CSV or SQL, or the rows that they cover",
    "edit": "replace a model's rules with those of a text file",
    "diff": "compare two models: their rules, predictions and metrics",
    "backends": "list the installed masters, pricers and finalizers",
    "check": "run the conformance checks on a backend",
    "bench": "time backends on the problems of a recorded fit",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command in `argv` (default: ``sys.argv[1:]``) and return its exit status."""
    gc.set_threshold(_GC_THRESHOLD)
    # No command multiplies large matrices, and starting BLAS threads delays startup.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):  # output is often saved and parsed again
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    tokens = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(
        prog="rulegen", description="Learn Boolean rules people can read, on any solver."
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(
            name, help=summary, description=f"{summary[0].upper()}{summary[1:]}."
        )
        if tokens[:1] == [name]:
            module = import_module(f"rulegen.cli.{name}")
            command.set_defaults(argv=tokens)
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    arguments = parser.parse_args(tokens)
    if arguments.version:
        print(import_module("importlib.metadata").version("rulegen"))
        return 0
    if "run" not in arguments:
        parser.print_help(sys.stderr)
        return _EXIT_USAGE
    status = _run_command(arguments)
    interrupt = sys.modules.get("rulegen.engine.interrupt")
    if argv is None and interrupt is not None and interrupt.is_solver_running():
        # A solver thread that ignored the interrupt could crash during interpreter shutdown.
        sys.stdout.flush()
        os._exit(status)
    if argv is None:
        gc.freeze()  # skips the collection at exit, which takes 20% of a short fit
    return status


def _run_command(arguments: argparse.Namespace) -> int:
    try:
        status = arguments.run(arguments) or 0
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        return _report_error("interrupted", _EXIT_INTERRUPTED)
    except BrokenPipeError:  # the reader, such as `head`, closed the pipe
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _EXIT_BROKEN_PIPE
    except RulegenError as error:
        return _report_error(str(error))
    except MemoryError:
        return _report_error("there is not enough memory for this input; use fewer rows or columns")
    except OSError as error:
        return _report_error(
            f"{error.filename}: {error.strerror}" if error.filename else str(error)
        )


def _report_error(message: str, status: int = 1) -> int:
    print(f"rulegen: error: {escape_unprintable(message)}", file=sys.stderr)
    return status

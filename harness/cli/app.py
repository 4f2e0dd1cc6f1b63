"""The `harness` command: its subcommands, and the exit status for whatever stops one."""

import errno
import functools
import signal
import time
import traceback
from collections.abc import Callable

import typer

from harness.cli.bench import bench
from harness.cli.check import check
from harness.cli.compare import compare
from harness.cli.compile import compile_kernels
from harness.cli.console import say
from harness.cli.env import env
from harness.cli.merge import merge
from harness.cli.replay import replay
from harness.cli.report import report
from harness.cli.run import run
from harness.cli.verify import verify
from harness.contract.errors import UnavailableError, UsageError
from harness.records.files import RecordError
from harness.records.shards import MissingShard
from harness.records.status import Exit

COMMANDS: dict[str, Callable[..., None]] = {
    "run": run,
    "verify": verify,
    "bench": bench,
    "compare": compare,
    "report": report,
    "replay": replay,
    "check": check,
    "merge": merge,
    "env": env,
    "compile": compile_kernels,
}

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.ENOMEM, errno.EMFILE, errno.EAGAIN)
_CLEANUP_SECONDS = 2.0


def main() -> None:
    """Run the command named in `sys.argv`, and exit."""
    app = typer.Typer(
        help="Tell whether a linear algebra routine is right, how fast it is, and what changed.",
        epilog="Exit status: 0 all is well; 1 a wrong result, crash or regression; "
        "2 a wrong call or unreadable input; 3 it could not run or did not finish.",
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name, command in COMMANDS.items():
        app.command(name)(_guarded(command))
    _interrupt_on(signal.SIGINT, signal.SIGTERM)
    app(prog_name="harness")


def _guarded(command: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(command)
    def guarded(**options: object) -> None:
        try:
            command(**options)
        except typer.Exit:
            raise
        except (Exception, KeyboardInterrupt) as error:
            status, message = _explain(error)
            say(message, "red", error=True)
            raise typer.Exit(status) from None

    return guarded


def _explain(error: BaseException) -> tuple[Exit, str]:
    match error:
        case UnavailableError() | MissingShard():
            return Exit.UNFINISHED, str(error)
        case UsageError() | RecordError():
            return Exit.USAGE, str(error)
        case KeyboardInterrupt():
            return Exit.UNFINISHED, "Interrupted. --resume finishes a run from what was saved."
        case MemoryError():
            return Exit.UNFINISHED, f"Out of memory: {str(error) or 'an allocation failed'}."
        case OSError(errno=code, strerror=str(reason), filename=name):
            where = f"Cannot use {name}" if name else "Cannot go on"
            return Exit.UNFINISHED if code in _NO_ROOM else Exit.USAGE, f"{where}: {reason}."
    # Python's own status for this is 1, which would blame the backend.
    trace = "".join(traceback.format_exception(error))
    return Exit.UNFINISHED, f"{trace}This is a fault in linalg-harness itself."


def _interrupt_on(*signals: signal.Signals) -> None:
    """Raise KeyboardInterrupt, but not twice in a row, which would cut short the saving."""
    last = -_CLEANUP_SECONDS

    def interrupt(*_: object) -> None:
        nonlocal last
        if time.monotonic() - last >= _CLEANUP_SECONDS:
            last = time.monotonic()
            raise KeyboardInterrupt

    for number in signals:
        signal.signal(number, interrupt)

"""Diagnostics on standard error: for a person on a terminal, for the journal under systemd, else as JSON."""

import contextlib
import os
import sys
import traceback

import structlog
from structlog.typing import EventDict, Processor, WrappedLogger

from vnxd.core import receipts as r
from vnxd.host import text
from vnxd.host.masking import Secrets

log = structlog.get_logger()
_SYSLOG_LEVELS = {"error": 3, "warning": 4, "info": 6}


class _Stderr:
    """Writes to standard error and ignores failures, as a full disk must not take the daemon down."""

    def msg(self, message: str) -> None:
        with contextlib.suppress(OSError):
            os.write(2, f"{message}\n".encode(errors="backslashreplace"))

    info = warning = error = msg


def _for_journal(logger: WrappedLogger, level: str, event: EventDict) -> str:
    """Format a line for systemd's journal.

    The journal adds the time itself, and reads the level from a prefix on each line.
    """
    details = " ".join(f"{key}={value!r}" for key, value in event.items() if key != "event")
    lines = f"{event['event']} {details}".strip().splitlines()
    return "\n".join(f"<{_SYSLOG_LEVELS[level]}>{line}" for line in lines)


def stderr_is_journal() -> bool:
    status = os.fstat(2)
    return os.environ.get("JOURNAL_STREAM") == f"{status.st_dev}:{status.st_ino}"


def configure() -> None:
    processors: list[Processor] = [structlog.processors.add_log_level]
    if stderr_is_journal():
        processors = [_for_journal]
    elif sys.stderr.isatty():
        console = structlog.dev.ConsoleRenderer(
            colors="NO_COLOR" not in os.environ, pad_event_to=0, pad_level=False
        )
        processors += [structlog.processors.TimeStamper("%H:%M:%S", utc=False), console]
    else:
        processors += [structlog.processors.TimeStamper("iso"), structlog.processors.JSONRenderer()]
    structlog.configure(processors=processors, logger_factory=lambda *_: _Stderr())


def exception(terminal: str, work: str, error: BaseException, secrets: Secrets) -> str:
    """Log an unexpected exception in one terminal's work, and return a line about it for a receipt."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    detail = text.one_line(secrets.mask(f"vnxd could not {work}: {type(error).__name__}: {error}"), 300)
    log.error(detail, terminal=terminal, traceback=secrets.mask("".join(traceback.format_exception(error))))
    return detail


def announce(receipt: r.Receipt) -> None:
    """Say what a person who is watching the daemon must act on, and what to do."""
    name = receipt.terminal
    match receipt:
        case r.SessionStarted(rotation_id=None) if str(name).startswith("T"):
            log.info(f"{name} is ready")
        case r.AskParked():
            log.warning(f"nobody has answered {receipt.ask_id}, so {receipt.dispatch_id} is being parked")
        case r.TerminalWaiting():
            what_to_do = f"see `vnxd asks`, or run `vnxd attach {name}`"
            log.warning(f"{name} is waiting for a person; {what_to_do}\n{receipt.detail}")
        case r.TerminalLimited():
            log.warning(f"{name} is limited: {receipt.detail}", retry_in_seconds=receipt.retry_in_seconds)
        case r.TerminalCrashed():
            log.warning(f"{name} crashed ({receipt.reason}): {receipt.detail}")
        case r.TerminalDown():
            log.error(f"{name} is down ({receipt.reason}); when that is mended, run `vnxd restart {name}`")
        case r.ContextUnknown():
            log.error(f"{name}'s context cannot be counted: {receipt.detail}")
        case r.CheckError():
            log.error(f"the check {receipt.check} says nothing about {receipt.dispatch_id}: {receipt.detail}")
        case r.GovernanceViolation() | r.QualityDeclining() | r.ResponsesSlow():
            log.warning(f"{name}: {receipt.detail}")
        case (
            r.WorkspacePrepared(rescued_branch=str(branch)) | r.WorkspaceCommitted(rescued_branch=str(branch))
        ):
            log.warning(f"{name} had work that belongs to no dispatch's branch; it is kept on {branch}")
        case r.BudgetExceeded(dispatch_id=None) | r.BudgetUnenforced():
            log.warning(receipt.detail)
        case r.DispatchRejected():
            log.warning(f"rejected {receipt.source}: {receipt.detail}")
        case r.DispatchSuperseded():
            log.warning(f"{receipt.dispatch_id} is over here: {receipt.detail}")
        case r.DispatchHeld():
            log.warning(f"{receipt.dispatch_id} is held: {receipt.detail}")

"""The handover that vnxd builds from a transcript, notes and git, where the agent left none."""

import re
from pathlib import Path

from vnxd.agents.transcripts.recollection import Recollection
from vnxd.core.effects import CollectHandover
from vnxd.core.reasons import Cause
from vnxd.host import files, git, text
from vnxd.host.paths import Home
from vnxd.prompts import sections
from vnxd.prompts.library import Library

MARK = "<!-- built by vnxd -->"
REBUILT = "rebuilt"
LISTED_FILES = 300
TODO_CHARACTERS = 500
_LISTED_COMMANDS = 60
_LONG_CHARACTERS = 30_000
"""For a task, a plan, a summary or the last message, each of which a successor needs whole."""
_REPEATED_TASK_CHARACTERS = 2000
"""A dispatch's successor is given the whole task beside the handover."""
_EARLIER_CHARACTERS = 6000
_NOTES_CHARACTERS = 12_000
_SHORT_REQUEST_CHARACTERS = 200
_QUOTED_LINE = re.compile(r"^> ?(.*)\n?", re.M)
_PENDING = re.compile(
    r"^(?:#+ )?(?:\d+\. )?\**(?:pending|remaining|still to do|(?:optional )?next steps?)[\w ]{0,12}"
    r"(?:\**:|\**$)\**"
    r"(?P<listed>.*?)(?=^(?:#+ |\d+\. \**[A-Z][\w ]{0,40}\**:\**$|If you need specific details)|\Z)"
    r"|<task_state>(?P<state>(?:(?!<task_state>).)*?)</task_state>",
    re.I | re.M | re.S,
)
_UNTICKED = re.compile(r"^[ \t]*[-*] \[ \] (.+)", re.M)


def build(
    job: CollectHandover, found: Recollection, home: Home, workspace: Path, library: Library, partial: str
) -> str:
    """Build a handover. Whatever is cut says so, and where the rest is."""
    log = job.transcript_path or "the session's log"
    earlier_text = files.read_text(Path(job.earlier_path)) if job.earlier_path else ""
    earlier = sections.with_additions(earlier_text)
    modified = project_files(found, home)
    last_message = "".join(found.messages[-1:])
    whole_task = task(job, found, home)
    short_request = 0 < len(found.latest_request) < _SHORT_REQUEST_CHARACTERS
    content = library.render(
        "fallback_handover.md",
        job=job,
        rebuilt=job.why == REBUILT,
        terminal_lost=job.why == Cause.TERMINAL_LOST,
        task=_quoted(
            _cut(whole_task, _REPEATED_TASK_CHARACTERS, _task_file(job, home) or log)
            if job.dispatch_id
            else _cut(whole_task, _LONG_CHARACTERS, log)
        ),
        summary=_quoted(_cut(found.summary, _LONG_CHARACTERS, log)),
        pending=_quoted(_cut(_pending(found.summary), _EARLIER_CHARACTERS, log)),
        plan=_quoted(_cut(found.plan, _LONG_CHARACTERS, log)),
        requests=[text.one_line(each, 400) for each in found.requests[-10:]],
        latest_request=text.one_line(found.latest_request, 400),
        replied_to=_quoted(_cut(found.replied_to, 1500, log)) if short_request else "",
        answered=found.answered,
        named=_quoted(_cut(_pending(last_message), _EARLIER_CHARACTERS, log)),
        step=text.one_line(last_message, 400) if last_message != found.replied_to else "",
        commands=[text.one_line(each, 200) for each in found.commands[-_LISTED_COMMANDS:]],
        more_commands=len(found.commands) > _LISTED_COMMANDS,
        failure=_quoted(found.failure),
        unfinished=[text.one_line(each, 200) for each in found.unfinished[-10:]],
        files=modified[-LISTED_FILES:],
        more_files=max(0, len(modified) - LISTED_FILES),
        earlier_files=_listed_files(earlier.get("Files Modified", ""), modified, str(job.earlier_path)),
        todos=[text.one_line(each, TODO_CHARACTERS) for each in found.todos],
        unticked=[text.one_line(each, 200) for each in _UNTICKED.findall(last_message)],
        messages=[text.one_line(each, 800) for each in found.messages[-3:-1]]
        + [text.one_line(each, _LONG_CHARACTERS) for each in found.messages[-1:]],
        earlier={
            name: _cut(each, _EARLIER_CHARACTERS, str(job.earlier_path)) for name, each in earlier.items()
        },
        earlier_by_agent=MARK not in earlier_text,
        notes=notes(job, found, home),
        earlier_decisions=_QUOTED_LINE.sub("", earlier.get("Decisions", "")).strip(),
        partial=_quoted(partial),
        git=_quoted(git.describe(workspace)),
    )
    return f"{MARK}\n{content}"


def task(job: CollectHandover, found: Recollection, home: Home) -> str:
    """Return the task to show.

    A person's first prompt is left out if the handover quotes all that they typed, or has a later summary.
    """
    if job.dispatch_id:
        return files.read_text(Path(path)) if (path := _task_file(job, home)) else found.task
    return "" if found.task in found.requests and (job.personal or found.summary) else found.task


def notes(job: CollectHandover, found: Recollection, home: Home) -> str:
    """Quote the notes that a dispatch's agents have kept so far, in its file or on `Decision:` lines."""
    path = home.notes(job.dispatch_id or "")
    written = files.read_text(path) if job.dispatch_id else ""
    earlier = sections.with_additions(files.read_text(Path(job.earlier_path))) if job.earlier_path else {}
    known = set(written.splitlines())
    stated = dict.fromkeys((*_QUOTED_LINE.findall(earlier.get("Decisions", "")), *found.decisions))
    whole = "\n".join((written.strip(), *(each for each in stated if each not in known)))
    return _quoted(_cut(whole, _NOTES_CHARACTERS, str(path) if written else "the sessions' logs"))


def project_files(found: Recollection, home: Home) -> list[str]:
    """List the files that a session modified, without its notes."""
    return [
        each for each in found.files if not each.startswith((f"{home.dispatches}/", f"{home.handovers}/"))
    ]


def _task_file(job: CollectHandover, home: Home) -> str | None:
    path = home.instruction(job.dispatch_id or "")
    return str(path) if path.is_file() else None


def _pending(summary: str) -> str:
    """Return the parts of a summary or a message that say what is left to do."""
    return "\n".join((each["listed"] or each["state"] or "").strip() for each in _PENDING.finditer(summary))


def _listed_files(section: str, modified: list[str], path: str) -> str:
    """Return an earlier handover's files, without its state of the repository and those listed again."""
    again = {f"- {each}" for each in modified}
    lines = section.partition("The state of the repository:")[0].splitlines()
    kept = (each for each in lines if each not in again and not each.startswith("None through"))
    return _cut("\n".join(kept).strip(), _LONG_CHARACTERS, path)


def _cut(content: str, limit: int, where: str) -> str:
    """Take the middle out of a long text, as its rules tend to stand at its start and its end."""
    if len(content) <= limit:
        return content
    half = limit // 2
    mark = f"[{len(content) - 2 * half:,} characters are left out here. The whole text is in {where}]"
    return f"{content[:half]}\n{mark}\n{content[-half:]}"


def _quoted(content: str) -> str:
    """Quote a text, so that its headings are not taken for the handover's own."""
    return "\n".join(f"> {line}" for line in content.replace(sections.FOOTER, "").strip().splitlines())

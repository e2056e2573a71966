"""Checking the agent's handover, and making one where there is none."""

import hashlib
import os
from pathlib import Path

from vnxd import agents
from vnxd.agents.transcripts.recollection import Recollection, recollect
from vnxd.agents.transcripts.source import NoTranscript, Source
from vnxd.core.effects import CollectHandover, Handover, Incomplete
from vnxd.core.model.values import HandoverSource
from vnxd.host import files, git, text
from vnxd.host.paths import Home
from vnxd.prompts import sections
from vnxd.prompts.library import Library

CHARACTERS_PER_TOKEN = 4
REBUILT = "rebuilt"
_LAST_MESSAGE_CHARACTERS = 20_000
"""The last message may be a question with its options, so it is hardly ever cut."""
_BUILT_BY_VNXD = "<!-- built by vnxd -->"


def fullest_reply(job: CollectHandover) -> str:
    """Return the reply most like a handover. It is not the last, if a hook sent the agent back after it."""
    return min((job.final_message, *reversed(job.earlier_replies)), key=lambda it: len(sections.missing(it)))


def collect(
    job: CollectHandover, home: Home, workspace: Path, library: Library, by_reply: bool = False
) -> Handover | Incomplete:
    """Check the agent's handover, or build one where there is none.

    It can be run again on its own result, and then takes in what the session has done since.
    """
    path = Path(job.path)
    path.parent.mkdir(exist_ok=True)
    incomplete = path.with_suffix(".incomplete.txt")
    written = sections.body(files.read_text(path).replace("\r\n", "\n"))
    if written.startswith(_BUILT_BY_VNXD):
        written = files.read_text(incomplete)
    agent = agents.PROVIDERS.get(job.provider)
    by_reply = by_reply or bool(agent and agent.hands_over_by_reply)
    if by_reply and len(sections.missing(job.final_message)) < len(sections.missing(written)):
        written = job.final_message.strip()
        files.write(path, written)
    missing = sections.missing(written)
    if missing and written and job.may_mend:
        return Incomplete(missing)
    if missing and sections.missing(job.final_message) and job.may_ask_for_file:
        return Incomplete(())
    found = Recollection()
    if job.transcript_path and agent:
        found = agent.recollect(Path(job.transcript_path), job.dispatch_id)
    source: HandoverSource = "agent"
    content = written
    if missing and written:
        files.write(incomplete, written)
    if missing and not sections.missing(job.final_message):
        source, content = "final_message", job.final_message.strip()
    elif missing:
        source, content = "fallback", _fallback(job, found, home, workspace, library, written)
    later = [text.one_line(each, 200) for each in (found.after_handover or [])[-60:] if source == "agent"]
    footer = library.render("handover_footer.md", job=job, later=later, ledger=home.ledger)
    data = text.visible(f"{content}\n\n{sections.FOOTER}\n{footer}\n").encode()
    files.write(path, data)
    return Handover(source, len(content) // CHARACTERS_PER_TOKEN, hashlib.sha256(data).hexdigest())


def last_resort(job: CollectHandover) -> Handover:
    """Keep the handover that is there, or else the one before it, for when `collect` has failed."""
    path = Path(job.path)
    if not (content := files.read_text(path)):
        earlier = files.read_text(Path(job.earlier_path)) if job.earlier_path else ""
        notice = "The last session's work could not be read. Look at the workspace to see what it did."
        content = f"{_BUILT_BY_VNXD}\n{notice}\n\n{earlier}"
        path.parent.mkdir(exist_ok=True)
        files.write(path, content)
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    return Handover("fallback", len(content) // CHARACTERS_PER_TOKEN, digest)


def rebuild(source: Source, home: Home, workspace: Path | None) -> str:
    """Build the fallback handover for any session, with all its prompts, as no dispatch will repeat them."""
    found = recollect(source, None)
    if not (found.task or found.messages or found.commands or found.files or found.under_way):
        raise NoTranscript(f"cannot build a handover from {source.name}: it holds no conversation")
    own = Path(source.tracer.directory)
    job = CollectHandover(
        path="",
        terminal=Path(source.name).name,
        provider=source.tracer.name,
        session_id="",
        transcript_path=source.name,
        dispatch_id=None,
        why=REBUILT,
    )
    workspace = workspace or (own if os.path.isdir(own) else Path.cwd())
    return _fallback(job, found, home, workspace, Library(home.path / "prompts"), "")


def _fallback(
    job: CollectHandover, found: Recollection, home: Home, workspace: Path, library: Library, partial: str
) -> str:
    earlier_text = files.read_text(Path(job.earlier_path)) if job.earlier_path else ""
    earlier = sections.split(earlier_text)
    notes = files.read_text(home.notes(job.dispatch_id)) if job.dispatch_id else ""
    content = library.render(
        "fallback_handover.md",
        job=job,
        rebuilt=job.why == REBUILT,
        task=_quoted(found.task),
        requests=[text.one_line(each, 400) for each in found.requests[-10:]],
        commands=[text.one_line(each, 200) for each in found.commands[-60:]],
        more_commands=len(found.commands) > 60,
        unfinished=[text.one_line(each, 200) for each in found.unfinished[-10:]],
        files=found.files[-60:],
        todos=[text.one_line(each, 200) for each in found.todos[:30]],
        messages=[text.one_line(each, 800) for each in found.messages[-3:-1]]
        + [text.one_line(each, _LAST_MESSAGE_CHARACTERS) for each in found.messages[-1:]],
        earlier={name: _latest(content, 6000) for name, content in earlier.items()},
        earlier_by_agent=_BUILT_BY_VNXD not in earlier_text,
        notes=_quoted(_latest("\n".join((notes, *found.decisions)), 6000)),
        partial=_quoted(partial),
        git=_quoted(git.describe(workspace)),
    )
    return f"{_BUILT_BY_VNXD}\n{content}"


def _latest(content: str, limit: int) -> str:
    return content if len(content) <= limit else "…" + content[-limit:]


def _quoted(content: str) -> str:
    """Quote a text, so that its headings are not taken for the handover's own."""
    return "\n".join(f"> {line}" for line in content.strip().splitlines())

"""Checking the agent's handover, and making one where there is none."""

import hashlib
import os
from pathlib import Path

from msgspec.structs import replace

from vnxd import agents
from vnxd.agents.transcripts.mentions import SummaryIndex
from vnxd.agents.transcripts.recollection import Recollection, recollect
from vnxd.agents.transcripts.source import NoTranscript, Source
from vnxd.core.effects import CollectHandover, Handover, Incomplete
from vnxd.core.model.values import HandoverSource
from vnxd.host import files, text
from vnxd.host.paths import Home
from vnxd.prompts import fallback, sections, typed
from vnxd.prompts.library import Library

CHARACTERS_PER_TOKEN = 4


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
    if written.startswith(fallback.MARK):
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
    if found.inherited_store and not job.earlier_path:
        job = replace(job, earlier_path=str(typed.handover_of(path.parent / found.inherited_store)))
    source: HandoverSource = "agent"
    content = written
    if missing and written:
        files.write(incomplete, written)
    if missing and not sections.missing(job.final_message):
        source, content = "final_message", job.final_message.strip()
    elif missing:
        source, content = "fallback", fallback.build(job, found, home, workspace, library, written)
    later = [text.one_line(each, 200) for each in (found.after_handover or [])[-60:] if source == "agent"]
    footer = library.render("handover_footer.md", job=job, later=later, ledger=home.ledger)
    omissions = "" if source == "fallback" else _omissions(content, job, found, home, workspace, library)
    words = typed.hand_over(path, found, library, confined=by_reply) if job.personal else ""
    added = "\n\n".join(filter(None, (omissions, footer, words)))
    data = text.visible(f"{content}\n\n{sections.FOOTER}\n{added}\n").encode()
    files.write(path, data)
    return Handover(source, len(content) // CHARACTERS_PER_TOKEN, hashlib.sha256(data).hexdigest())


def last_resort(job: CollectHandover) -> Handover:
    """Keep the handover that is there, or else the one before it, for when `collect` has failed."""
    path = Path(job.path)
    if not (content := files.read_text(path)):
        earlier = files.read_text(Path(job.earlier_path)) if job.earlier_path else ""
        notice = "The last session's work could not be read. Look at the workspace to see what it did."
        content = f"{fallback.MARK}\n{notice}\n\n{earlier}"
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
        why=fallback.REBUILT,
    )
    workspace = workspace or (own if os.path.isdir(own) else Path.cwd())
    library = Library(home.path / "prompts")
    content = fallback.build(job, found, home, workspace, library, "")
    shown = fallback.task(job, found, home)
    said = [each for each in typed.gather(found, home.handovers) if each != shown]
    words = typed.render(said, source.name, library, confined=False)
    return f"{content}\n\n{sections.FOOTER}\n{words}" if said else content


def _omissions(
    content: str, job: CollectHandover, found: Recollection, home: Home, workspace: Path, library: Library
) -> str:
    """List the modified files and the open todos that an agent's handover does not name, and its notes."""
    index = SummaryIndex(content, str(workspace))
    paths = [index.short(each) for each in index.omits_files(fallback.project_files(found, home))]
    todos = [text.one_line(each, fallback.TODO_CHARACTERS) for each in index.omits(found.todos)]
    listed = paths[-fallback.LISTED_FILES :]
    return library.render(
        "handover_omissions.md",
        files=listed,
        more_files=len(paths) - len(listed),
        todos=todos,
        notes=fallback.notes(job, found, home),
    )

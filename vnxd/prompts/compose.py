"""The text of each prompt and each hook reply."""

import json
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from vnxd.agents.base import Agent, LaunchSpec
from vnxd.agents.live.verdicts import HookTexts
from vnxd.agents.transcripts.recollection import TYPED_MARK
from vnxd.core.effects import Deliver
from vnxd.core.errors import VnxdError
from vnxd.core.model.fleet import Finished
from vnxd.core.model.hook_policy import ContextNote, HandoverRequest, HookPolicy, Tools
from vnxd.core.model.night_shift import NightTurn
from vnxd.core.model.terminal import Purpose
from vnxd.core.model.values import ORCHESTRATOR
from vnxd.core.receipts import CheckFailed, Predecessor
from vnxd.core.terminal.opening import closing_line, opening_line
from vnxd.host import files, text
from vnxd.host.masking import Secrets
from vnxd.host.paths import Home
from vnxd.prompts import merges, sections, words
from vnxd.prompts.library import Library

MAX_PASTED_CHARACTERS = 90_000
"""For the instruction and for the handover, each. What is longer goes by file."""
QUOTED_CHARACTERS = 6000
NOTE_CHARACTERS = 4000
"""The CLI cuts what a hook adds to the context at 10,000 characters in all."""
_NO_SECRETS = Secrets()


@dataclass(frozen=True)
class Paste:
    lead: str
    text: str


def prompt(
    delivery: Deliver, agent: Agent, spec: LaunchSpec, library: Library, secrets: Secrets = _NO_SECRETS
) -> Paste:
    """Compose the text to paste. vnxd's own lines come first and last, which is where a CLI looks for `!`,
    `/` and a backslash.
    """
    lead = ""
    message = delivery.message and secrets.unlabel(delivery.message)
    delivery = replace(delivery, digest=_unmasked(delivery.digest, spec.home, secrets), message=message)
    failures = _failures(delivery, secrets)
    match delivery.purpose:
        case Purpose.CLEAR:
            return Paste("", agent.clear_command)
        case Purpose.DISPATCH:
            merges.write_repair_task(delivery, spec.home, library)
            lead = (delivery.role and agent.role_command(spec, delivery.role)) or ""
            subject, body = (
                f"dispatch {delivery.dispatch_id}",
                merges.introduction(delivery, spec.home, library)
                + _dispatch(delivery, agent, spec, library, bool(lead), secrets),
            )
        case Purpose.HANDOVER:
            assert delivery.request
            subject, body = "handover", _request(delivery.request, agent, library)
        case Purpose.BOOTSTRAP:
            subject, body = (
                "bootstrap",
                library.render("bootstrap.md", order=delivery, **_inheritance(delivery, library)),
            )
        case Purpose.NIGHT_SHIFT:
            assert delivery.night_turn
            subject, body = "night shift", _night_turn(delivery.night_turn, library)
        case Purpose.FIX if delivery.merge_refusal:
            subject = f"fix {delivery.dispatch_id}"
            body = library.render("unresolved.md", refusal=delivery.merge_refusal)
        case Purpose.FIX:
            subject, body = f"fix {delivery.dispatch_id}", library.render("fix.md", failures=failures)
        case Purpose.MORE:
            subject = f"more {delivery.dispatch_id}"
            body = library.render("more.md", order=delivery, failures=failures)
        case Purpose.RESULT | Purpose.RESUME | Purpose.TELL if delivery.review:
            subject, task = f"{delivery.purpose} {delivery.dispatch_id}", _instruction(delivery, spec.home)
            body = library.render(
                "verdict.md", cut_short=delivery.purpose is Purpose.RESUME, instruction_path=task
            )
            if delivery.purpose is Purpose.RESUME and agent.forgets_failed_prompts:
                body = f"{_dispatch(delivery, agent, spec, library, False, secrets)}\n\n{body}"
        case Purpose.RESUME if agent.forgets_failed_prompts and delivery.dispatch_id:
            subject, body = f"resume {delivery.dispatch_id}", _resume_with_task(delivery, spec.home, library)
        case Purpose.RESULT | Purpose.RESUME | Purpose.TELL:
            subject = f"{delivery.purpose} {delivery.dispatch_id}"
            body = library.render(
                f"{delivery.purpose}.md", instruction_path=_instruction(delivery, spec.home)
            )
    if delivery.words:
        added = words.Additions(delivery.dispatch_id or "", delivery.words, agent, spec, library, secrets)
        body += f"\n\n{added.for_prompt(must_paste=delivery.pastes_words)}"
    framed = f"{opening_line(delivery.ref, subject)}\n\n{body}\n\n{closing_line(delivery.ref)}"
    return Paste(lead, agent.inert(spec, text.visible(framed)))


def _instruction(delivery: Deliver, home: Home) -> Path:
    if delivery.review:
        return home.review_task(delivery.dispatch_id or "")
    return home.instruction(delivery.notice.fork_id if delivery.notice else delivery.dispatch_id or "")


def _dispatch(
    delivery: Deliver, agent: Agent, spec: LaunchSpec, library: Library, skill: bool, secrets: Secrets
) -> str:
    path = _instruction(delivery, spec.home)
    instruction = files.read_text(path)
    if not instruction:
        raise VnxdError(f"{path} is missing or empty; write the task there, and retry the dispatch")
    if delivery.review:
        diff = files.read_text(spec.home.review_diff(delivery.dispatch_id or ""))
        return library.render(
            "review.md",
            order=delivery,
            instruction=instruction if len(instruction) <= MAX_PASTED_CHARACTERS else None,
            instruction_path=path,
            diff=diff,
            altered="\t" in diff or agent.inert(spec, text.visible(diff)) != diff,
            focus=delivery.review.focus,
            confined=agent.hands_over_by_reply,
            **_inheritance(delivery, library),
        )
    return library.render(
        "dispatch.md",
        order=delivery,
        role=None if skill else delivery.role,
        instruction=instruction if len(instruction) <= MAX_PASTED_CHARACTERS else None,
        altered="\t" in instruction or agent.inert(spec, text.visible(instruction)) != instruction,
        instruction_path=path,
        notes_path=spec.home.notes(delivery.dispatch_id or ""),
        confined=agent.hands_over_by_reply,
        failures=_failures(delivery, secrets),
        predecessors=[(each, _final_message(spec.home, each, secrets)) for each in delivery.predecessors],
        **_inheritance(delivery, library),
    )


def _resume_with_task(delivery: Deliver, home: Home, library: Library) -> str:
    path = _instruction(delivery, home)
    instruction = files.read_text(path)
    again = library.render(
        "task_again.md", instruction=instruction if len(instruction) <= MAX_PASTED_CHARACTERS else None
    )
    return f"{library.render('resume.md', instruction_path=path)}\n\n{again}"


def _night_turn(turn: NightTurn, library: Library) -> str:
    """Render the turn with others' words as JSON strings, so that none can pass for a line of vnxd's."""
    quoted = partial(json.dumps, ensure_ascii=False)
    troubles = [replace(each, title=quoted(each.title), detail=quoted(each.detail)) for each in turn.troubles]
    return library.render("night_shift.md", troubles=troubles, drained=turn.drained)


def _unmasked(news: tuple[Finished, ...], home: Home, secrets: Secrets) -> tuple[Finished, ...]:
    """Give each summary as its agent wrote it, and not as the ledger has it."""
    return tuple(
        replace(each, summary=secrets.restore(each.summary, home.dispatches / each.id)) for each in news
    )


def _final_message(home: Home, predecessor: Predecessor, secrets: Secrets) -> str:
    path = home.final_message(predecessor.dispatch_id or "")
    message = secrets.read(path).strip() or predecessor.summary or ""
    # The file has secrets masked, so a message with one is quoted as far as a paste allows.
    limit = QUOTED_CHARACTERS if message == files.read_text(path).strip() else MAX_PASTED_CHARACTERS
    return message if len(message) <= limit else f"{message[:limit]}\n(The rest is in {path})"


def _failures(delivery: Deliver, secrets: Secrets) -> list[tuple[CheckFailed, str]]:
    """List each failing check with its command, which opens its log, and the end of its output."""
    found = []
    for check in delivery.failing:
        path = Path(check.output_path)
        command, _, output = secrets.read(path).partition("\n")
        told = replace(check, detail=secrets.restore(check.detail or "", path.parent))
        if check.kind == "review":
            found.append((told, _findings(secrets.read(path).strip(), path)))
            continue
        cut = "…\n" if len(output) > QUOTED_CHARACTERS else ""
        found.append((told, f"{command}\n{cut}{output[-QUOTED_CHARACTERS:]}".strip()))
    return found


def _findings(said: str, path: Path) -> str:
    limit = MAX_PASTED_CHARACTERS
    return said if len(said) <= limit else f"{said[:limit]}\n(The rest is in {path})"


def _inheritance(delivery: Deliver, library: Library) -> dict[str, object]:
    """Return the whole handover for a session that goes on with the work, else only what was learned."""
    content = files.read_text(Path(delivery.handover_path)) if delivery.handover_path else ""
    whole = delivery.whole_handover
    content = content.replace(sections.FOOTER, "", 1).strip() if whole else sections.learned(content)
    content, mark, typed = content.partition(TYPED_MARK)  # What a person typed has a limit of its own.
    if len(content) > MAX_PASTED_CHARACTERS:
        content = (
            f"{content[:MAX_PASTED_CHARACTERS]}\n\n(Cut here. The rest is in {delivery.handover_path}.)\n"
        )
    content += mark + typed[:MAX_PASTED_CHARACTERS]
    rules = library.rules(MAX_PASTED_CHARACTERS) if delivery.rules else {}
    return {"handover": content if whole else "", "background": "" if whole else content, "rules": rules}


def _request(
    request: HandoverRequest,
    agent: Agent,
    library: Library,
    *,
    mid_turn: bool = False,
    refused: bool = False,
    gate: bool = False,
) -> str:
    return library.render(
        "handover_request.md",
        request=request,
        mid_turn=mid_turn,
        refused=refused,
        gate=gate,
        confined=agent.hands_over_by_reply,
        required=sections.REQUIRED,
        optional=sections.OPTIONAL,
    )


def _context_note(note: ContextNote, handoff: str, home: Home, library: Library, secrets: Secrets) -> str:
    note = replace(note, news=_unmasked(note.news, home, secrets))
    rules = library.rules(NOTE_CHARACTERS) if note.topic == "rules" else {}
    name = "nudge" if note.topic in ("gentle", "strong") else note.topic
    return text.visible(
        library.render(f"{name}.md", aside=note, rules=rules, queue=home.queue, handoff=handoff)
    )


def hook_texts(
    policy: HookPolicy, agent: Agent, spec: LaunchSpec, library: Library, secrets: Secrets = _NO_SECRETS
) -> HookTexts:
    home, offer = spec.home, policy.offer
    added = offer and words.Additions(offer.dispatch_id, offer.words, agent, spec, library, secrets)
    handoff = agent.handoff_command or f"vnxd rotate {policy.terminal}"
    time_up = "night_shift_budget.md" if policy.terminal == ORCHESTRATOR else "time_up.md"
    ask = policy.request and partial(_request, policy.request, agent, library, mid_turn=True)
    return HookTexts(
        handover_request=ask(refused=True) if ask else "",
        handover_note=ask() if ask else "",
        no_tools=library.render(time_up if policy.tools is Tools.TIME_UP else "no_tools.md"),
        gate=_request(policy.gate, agent, library, gate=True) if policy.gate else "",
        additions=added.for_hook(offer) if added and offer else {},
        call_again=library.render("call_again.md") if policy.offer else "",
        notes={note.key: _context_note(note, handoff, home, library, secrets) for note in policy.notes},
    )

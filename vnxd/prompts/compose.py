"""The text of each prompt and each hook reply."""

from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from vnxd.agents.base import Agent, HookTexts, Site
from vnxd.core.effects import ContextNote, Deliver, HandoverRequest, HookPolicy, Tools
from vnxd.core.errors import VnxdError
from vnxd.core.model.fleet import Finished
from vnxd.core.model.terminal import Purpose
from vnxd.core.receipts import CheckFailed, Predecessor
from vnxd.core.terminal.opening import opening_line
from vnxd.host import files, text
from vnxd.host.masking import Secrets
from vnxd.host.paths import Home
from vnxd.prompts import sections
from vnxd.prompts.library import Library

MAX_PASTED_CHARACTERS = 90_000
"""For the instruction and for the handover, each. What is longer goes by file."""
QUOTED_CHARACTERS = 6000
ASIDE_CHARACTERS = 4000
"""The CLI cuts what a hook adds to the context at 10,000 characters in all."""
_NO_SECRETS = Secrets()


@dataclass(frozen=True)
class Paste:
    lead: str
    text: str


def prompt(
    order: Deliver, agent: Agent, site: Site, library: Library, secrets: Secrets = _NO_SECRETS
) -> Paste:
    """vnxd's own lines come first and last, which is where a CLI looks for `!`, `/` and a backslash."""
    lead = ""
    order = replace(order, digest=_unmasked(order.digest, site.home, secrets))
    failures = _failures(order, secrets)
    match order.purpose:
        case Purpose.CLEAR:
            return Paste("", agent.clear_command)
        case Purpose.DISPATCH:
            lead = (order.role and agent.role_command(site, order.role)) or ""
            subject, body = (
                f"dispatch {order.dispatch_id}",
                _dispatch(order, agent, site, library, bool(lead), secrets),
            )
        case Purpose.HANDOVER:
            assert order.request
            subject, body = "handover", _request(order.request, agent, library)
        case Purpose.BOOTSTRAP:
            subject, body = (
                "bootstrap",
                library.render("bootstrap.md", order=order, **_inheritance(order, library)),
            )
        case Purpose.FIX:
            subject, body = f"fix {order.dispatch_id}", library.render("fix.md", failures=failures)
        case Purpose.MORE:
            subject = f"more {order.dispatch_id}"
            body = library.render("more.md", order=order, failures=failures)
        case Purpose.RESULT | Purpose.RESUME:
            subject = f"{order.purpose} {order.dispatch_id}"
            body = library.render(f"{order.purpose}.md", instruction_path=_instruction(order, site.home))
    framed = f"{opening_line(order.ref, subject)}\n\n{body}\n\n[vnxd: end of #{order.ref}]"
    return Paste(lead, agent.inert(site, text.visible(framed)))


def _instruction(order: Deliver, home: Home) -> Path:
    return home.instruction(order.notice.fork_id if order.notice else order.dispatch_id or "")


def _dispatch(
    order: Deliver, agent: Agent, site: Site, library: Library, skill: bool, secrets: Secrets
) -> str:
    path = _instruction(order, site.home)
    instruction = files.read_text(path)
    if not instruction:
        raise VnxdError(f"{path} is missing")
    return library.render(
        "dispatch.md",
        order=order,
        role=None if skill else order.role,
        instruction=instruction if len(instruction) <= MAX_PASTED_CHARACTERS else None,
        altered="\t" in instruction or agent.inert(site, text.visible(instruction)) != instruction,
        instruction_path=path,
        notes_path=site.home.notes(order.dispatch_id or ""),
        confined=agent.confined,
        failures=_failures(order, secrets),
        predecessors=[(each, _final_message(site.home, each, secrets)) for each in order.predecessors],
        **_inheritance(order, library),
    )


def _unmasked(news: tuple[Finished, ...], home: Home, secrets: Secrets) -> tuple[Finished, ...]:
    """Give each summary as its agent wrote it, and not as the ledger has it."""
    return tuple(
        replace(each, summary=secrets.restore(each.summary, home.dispatches / each.id)) for each in news
    )


def _final_message(home: Home, predecessor: Predecessor, secrets: Secrets) -> str:
    path = home.final_message(predecessor.dispatch_id or "")
    message = secrets.read(path).strip() or predecessor.summary or ""
    # The file has a secret's name in its place, so such a message is quoted as far as a paste allows.
    limit = QUOTED_CHARACTERS if message == files.read_text(path).strip() else MAX_PASTED_CHARACTERS
    return message if len(message) <= limit else f"{message[:limit]}\n(The rest is in {path})"


def _failures(order: Deliver, secrets: Secrets) -> list[tuple[CheckFailed, str]]:
    """Each failing check with its command, which opens its log, and the end of its output."""
    found = []
    for check in order.failing:
        path = Path(check.output_path)
        command, _, output = secrets.read(path).partition("\n")
        told = replace(check, detail=secrets.restore(check.detail or "", path.parent))
        cut = "…\n" if len(output) > QUOTED_CHARACTERS else ""
        found.append((told, f"{command}\n{cut}{output[-QUOTED_CHARACTERS:]}".strip()))
    return found


def _inheritance(order: Deliver, library: Library) -> dict[str, object]:
    """The whole handover for a session that goes on with the work, else only what was learned."""
    content = files.read_text(Path(order.handover_path)) if order.handover_path else ""
    whole = order.whole_handover
    content = content.replace(sections.FOOTER, "").strip() if whole else sections.learned(content)
    if len(content) > MAX_PASTED_CHARACTERS:
        content = f"{content[:MAX_PASTED_CHARACTERS]}\n\n(Cut here. The rest is in {order.handover_path}.)"
    rules = library.rules(MAX_PASTED_CHARACTERS) if order.rules else {}
    return {"handover": content if whole else "", "background": "" if whole else content, "rules": rules}


def _request(
    request: HandoverRequest, agent: Agent, library: Library, *, mid_turn: bool = False, gate: bool = False
) -> str:
    return library.render(
        "handover_request.md",
        request=request,
        mid_turn=mid_turn,
        gate=gate,
        confined=agent.confined,
        required=sections.REQUIRED,
        optional=sections.OPTIONAL,
    )


def _aside(aside: ContextNote, handoff: str, home: Home, library: Library, secrets: Secrets) -> str:
    aside = replace(aside, news=_unmasked(aside.news, home, secrets))
    rules = library.rules(ASIDE_CHARACTERS) if aside.topic == "rules" else {}
    name = "nudge" if aside.topic in ("gentle", "strong") else aside.topic
    return text.visible(
        library.render(f"{name}.md", aside=aside, rules=rules, queue=home.queue, handoff=handoff)
    )


def guard_texts(
    guard: HookPolicy, agent: Agent, home: Home, library: Library, secrets: Secrets = _NO_SECRETS
) -> HookTexts:
    handoff = agent.handoff_command or f"vnxd rotate {guard.terminal}"
    return HookTexts(
        handover_request=_request(guard.request, agent, library, mid_turn=True) if guard.request else "",
        no_tools=library.render("time_up.md" if guard.tools is Tools.TIME_UP else "no_tools.md"),
        gate=_request(guard.gate, agent, library, gate=True) if guard.gate else "",
        notes={aside.key: _aside(aside, handoff, home, library, secrets) for aside in guard.notes},
    )

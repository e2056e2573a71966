"""Keeping the additions to a shared dispatch's instruction in its record, so that every host has them."""

import hashlib
import secrets

from msgspec.structs import replace

from vnxd.cluster.context import ClusterContext
from vnxd.cluster.records import Entry
from vnxd.core import inputs
from vnxd.core.dispatch.words import refusal
from vnxd.core.errors import VnxdError
from vnxd.core.model.actor import Actor
from vnxd.core.model.dispatch import Dispatch
from vnxd.core.model.words import Words, WordsKind
from vnxd.core.receipts import InstructionAdded


async def tell(context: ClusterContext, entry: Entry, text: str, actor: Actor) -> bool:
    """Add to the record of a dispatch that this host does not hold. Return False if it has changed."""
    return await context.change(entry, words=(*entry.words, new(entry, "tell", text, actor))) is not None


def new(entry: Entry, kind: WordsKind, text: str, actor: Actor) -> Words:
    """Make an addition for a shared dispatch's record, or raise if that has no room for it."""
    if why := refusal(entry.id, text, entry.words):
        raise VnxdError(why)
    return Words(id=f"s{secrets.token_hex(6)}", kind=kind, text=text, actor=actor)


def _as_shared(dispatch: Dispatch) -> list[Words]:
    """List a dispatch's additions under ids that no other host gives, as a `seq` is only this ledger's."""

    def shared_id(seq: str) -> str:
        return f"s{hashlib.sha256(f'{dispatch.spec.claim} {seq}'.encode()).hexdigest()[:12]}"

    return [replace(each, id=shared_id(each.id)) if each.id.isdigit() else each for each in dispatch.words]


def missed(dispatch: Dispatch, entry: Entry) -> list[Words]:
    """List the additions in the record that this host's dispatch lacks."""
    known = {each.id for each in _as_shared(dispatch)}
    return [each for each in entry.words if each.id not in known]


async def exchange(context: ClusterContext, dispatch: Dispatch) -> None:
    """Copy this host's additions to the record, and the record's other additions to the dispatch.

    The record gets them even if this host has lost its claim.
    """
    claim = dispatch.spec.claim.partition("@")[0]
    while (entry := context.replica.entries.get(dispatch.id)) and entry.claim == claim:
        recorded = {each.id for each in entry.words}
        own = [each for each in _as_shared(dispatch) if each.id not in recorded]
        if not own or await context.change(entry, words=(*entry.words, *own)):
            break
    if dispatch.report or not (entry := context.entry_of(dispatch)):
        return
    for each in missed(dispatch, entry):
        added = InstructionAdded(
            dispatch_id=dispatch.id,
            attempt=dispatch.attempt.number,
            words_id=each.id,
            kind=each.kind,
            detail=each.text,
            question=each.question,
            actor=each.actor,
        )
        await context.submit(inputs.Noted(added))

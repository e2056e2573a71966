"""What a rotation's successor reads again, and the two sessions on which that is measured."""

from msgspec import Struct


class Rereading(Struct, frozen=True, kw_only=True):
    """The lines of files that a session has read, which the session before it had read too."""

    tokens: int
    files: int
    all_read_tokens: int
    """Of all the files that it has read, again or not."""
    usd: float | None
    """The price of taking `tokens` into the context once, if the model's is known."""


class Succession(Struct, kw_only=True):
    """A terminal's latest completed rotation."""

    rotation_id: str
    previous_session_id: str | None
    previous_transcript_path: str
    session_id: str
    transcript_path: str | None = None
    """A CLI may name it late, or move it."""
    worked_seq: int = 0
    """The `seq` of the latest receipt of the successor's spend, if none has measured it since."""
    rereading: Rereading | None = None
    """The figures that were last recorded."""

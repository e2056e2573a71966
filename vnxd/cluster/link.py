"""One connection to NATS, and the fleet's three streams. It never reconnects: its owner makes another."""

import contextlib
import ssl
import zlib
from collections.abc import AsyncIterator, Callable, Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import anyio
import nats
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js import api
from nats.js.errors import APIError, NotFoundError, ServiceUnavailableError

from vnxd.cluster import access
from vnxd.core.errors import VnxdError
from vnxd.host.text import one_line
from vnxd.settings.tables import ClusterSettings

TIMEOUT_SECONDS = 5
MAX_TEXT_BYTES = 8 * 2**20
_HEADROOM_BYTES = 1024
_WRONG_SEQUENCE = (10071, 10164)
_NO_JETSTREAM = (None, 10008, 10039, 10076)


class Disconnected(VnxdError):
    """The connection is of no more use."""


class Refused(Disconnected):
    """The connection failed for a reason that waiting will not mend, such as wrong credentials."""


class Declined(VnxdError):
    """The server will not do this one thing, as when a stream is full."""


class TooLarge(Declined):
    pass


class Stored(NamedTuple):
    key: str
    data: bytes
    revision: int
    at: float = 0.0
    """The time of storing by the server's clock, which is the only one that hosts compare."""


class Link:
    def __init__(self, settings: ClusterSettings, root: Path) -> None:
        self._settings, self._root = settings, root
        self._client = Client()
        self._jet = self._client.jetstream(timeout=TIMEOUT_SECONDS)
        self._last_error: Exception | None = None
        self.closed = anyio.Event()

    @contextlib.asynccontextmanager
    async def opened(self) -> AsyncIterator["Link"]:
        try:
            with self._explained():
                await self._connect()
                for name in ("queue", "texts", "ledger"):
                    await self._ensure(name)
            yield self
        finally:
            with anyio.move_on_after(1, shield=True), contextlib.suppress(Exception):
                await self._client.close()

    async def _connect(self) -> None:
        async def note(error: Exception) -> None:
            self._last_error = error

        async def closed() -> None:
            self.closed.set()

        try:
            options = access.options(self._settings, self._root)
        except VnxdError as error:
            raise Refused(str(error)) from None
        await self._client.connect(
            list(self._settings.url),
            **options,
            name="vnxd",
            allow_reconnect=False,
            max_reconnect_attempts=1,
            reconnect_time_wait=0,
            error_cb=note,
            closed_cb=closed,
        )

    async def _ensure(self, name: str) -> None:
        """Create a stream if it is missing. One that is there is left as its administrator has set it."""
        try:
            await self._jet.stream_info(self._stream(name))
        except NotFoundError:
            await self._jet.add_stream(
                name=self._stream(name),
                subjects=[self._subject(name, ">")],
                max_msgs_per_subject=-1 if name == "ledger" else 1,
                num_replicas=self._settings.replicas,
                storage=api.StorageType.FILE,
                discard=api.DiscardPolicy.OLD if name == "ledger" else api.DiscardPolicy.NEW,
            )

    def _stream(self, name: str) -> str:
        return f"vnxd_{self._settings.name}_{name}"

    def _subject(self, name: str, key: str) -> str:
        return f"vnxd.{self._settings.name}.{name}.{key}"

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except VnxdError:
            raise
        except Exception as error:  # nats-py lets through whatever its parsers and transports raise.
            cause = self._last_error if isinstance(error, nats.errors.NoServersError | TimeoutError) else None
            raise self._explain(cause or error) from None

    def _explain(self, error: Exception) -> VnxdError:
        settings, servers = self._settings, [urlsplit(each) for each in self._settings.url]
        where = f"NATS at {', '.join(each.netloc.rpartition('@')[2] for each in servers)}"
        message = str(error.description if isinstance(error, APIError) else error).removeprefix("nats: ")
        words = message.lower()
        secrets = (settings.password, settings.token, *(each.password or each.username for each in servers))
        for secret in filter(None, secrets):
            message = message.replace(secret, "(hidden)")
        message = one_line(message, 300) or "it does not answer"
        if "permissions violation" in words:
            return Refused(f"{where} denies this user a permission ({message}); see docs/cluster.md")
        if "authorization violation" in words or "authentication" in words:
            return Refused(
                f"{where} refused the credentials; check cluster.user and cluster.password, "
                "cluster.token or cluster.credentials"
            )
        if isinstance(
            error, ssl.SSLError | nats.errors.SecureConnWantedError | nats.errors.SecureConnRequiredError
        ):
            return Refused(f"TLS to {where} failed ({message}); check cluster.tls_ca, tls_cert and tls_key")
        # TLS 1.3 refuses a client only after the handshake, and the reset may overtake the reason.
        if self._client._server_info.get("tls_verify") and not settings.tls_cert:
            return Refused(f"{where} wants a client certificate; set cluster.tls_cert and tls_key")
        if isinstance(error, APIError) and error.err_code not in _NO_JETSTREAM:
            return Declined(f"{where} says: {message}")
        if isinstance(error, ServiceUnavailableError | nats.errors.NoRespondersError):
            return Disconnected(f"{where} has no JetStream, or none yet; start it with `-js`")
        return Disconnected(f"cannot reach {where}: {message}")

    async def watch(self, take: Callable[[Stored], None]) -> None:
        """Pass `take` every record of the queue in the order of their changes, and then each new change."""
        prefix = self._subject("queue", "")

        async def heard(message: Msg) -> None:
            facts = message.metadata
            key = message.subject.removeprefix(prefix)
            take(Stored(key, message.data, facts.sequence.stream, facts.timestamp.timestamp()))

        with self._explained():
            await self._jet.subscribe(
                f"{prefix}>", cb=heard, stream=self._stream("queue"), ordered_consumer=True
            )

    async def swap(self, stream: str, key: str, data: bytes, revision: int | None) -> int | None:
        """Store a value if its key is at `revision`, and return the new revision, or else None.

        A `revision` of 0 means that the key must not exist, and None that any revision will do.
        """
        if len(data) > self._client.max_payload - _HEADROOM_BYTES:
            raise TooLarge(f"it is over the server's max_payload of {self._client.max_payload:,} bytes")
        subject, header = self._subject(stream, key), api.Header.EXPECTED_LAST_SUBJECT_SEQUENCE.value
        expected = None if revision is None else {header: str(revision)}
        with self._explained():
            try:
                return (await self._jet.publish(subject, data, headers=expected)).seq
            except APIError as error:
                if error.err_code not in _WRONG_SEQUENCE:
                    raise
        return None

    async def latest(self, stream: str, key: str) -> Stored | None:
        with self._explained(), contextlib.suppress(NotFoundError):
            found = await self._jet.get_last_msg(self._stream(stream), self._subject(stream, key))
            return Stored(key, found.data or b"", found.seq or 0)
        return None

    async def numbered(self, stream: str, revision: int) -> bytes | None:
        with self._explained(), contextlib.suppress(NotFoundError):
            return (await self._jet.get_msg(self._stream(stream), revision)).data
        return None

    async def span(self, stream: str) -> tuple[int, int]:
        """Return the first and the last revision that a stream has."""
        with self._explained():
            state = (await self._jet.stream_info(self._stream(stream))).state
        return state.first_seq, state.last_seq

    async def purge(self, stream: str, key: str, through: int | None = None) -> None:
        with self._explained():
            subject = self._subject(stream, key)
            await self._jet.purge_stream(self._stream(stream), seq=through and through + 1, subject=subject)

    async def put_text(self, key: str, text: str) -> None:
        await self.swap("texts", key, zlib.compress(text.encode(errors="replace")), None)

    async def text(self, key: str | None) -> bytes:
        """Return a stored text, which is empty if it is missing or garbled."""
        with contextlib.suppress(zlib.error):
            if key and (stored := await self.latest("texts", key)):
                return zlib.decompressobj().decompress(stored.data, MAX_TEXT_BYTES)
        return b""

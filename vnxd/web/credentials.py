"""What proves that a request may be served: the token, or a pass that it has signed.

A pass stands in a sign-in link or a cookie. It runs out, and the token cannot be had from it.
"""

import hmac
import re
import time
from dataclasses import dataclass, field
from typing import Literal

LINK_SECONDS = 15 * 60
COOKIE_SECONDS = 30 * 86400
Purpose = Literal["link", "cookie"]
_SECONDS: dict[Purpose, int] = {"link": LINK_SECONDS, "cookie": COOKIE_SECONDS}


@dataclass(frozen=True)
class Credentials:
    token: str = field(repr=False)

    def is_token(self, given: str) -> bool:
        """Compare digests, so that the time shows neither a matching start nor the token's length."""
        return hmac.compare_digest(self._signature(f"token {given}"), self._signature(f"token {self.token}"))

    def issue(self, purpose: Purpose) -> str:
        expiry = int(time.time()) + _SECONDS[purpose]
        return f"{expiry}.{self._signature(f'{purpose} {expiry}')}"

    def accepts(self, purpose: Purpose, given: str) -> bool:
        if not (parts := re.fullmatch(r"([0-9]{1,12})\.([0-9a-f]+)", given)):
            return False
        signed = hmac.compare_digest(parts[2], self._signature(f"{purpose} {parts[1]}"))
        return signed and time.time() < int(parts[1])

    def link(self, address: str) -> str:
        return f"{address}/sign-in?pass={self.issue('link')}"

    def _signature(self, text: str) -> str:
        return hmac.digest(self.token.encode(), text.encode(errors="replace"), "sha256")[:20].hex()

"""A page in the system's Chromium, headless and driven by Playwright."""

import contextlib
import shutil
import tempfile

from playwright.sync_api import sync_playwright

PATIENCE_SECONDS = 120
ONLY_LOOPBACK = (
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
)


@contextlib.contextmanager
def chromium_page():
    """Yields Playwright's page, and a list that gathers every URL that the page asks for."""
    program = shutil.which("chromium")
    assert program, "chromium is missing; run `make programs`"
    with (
        tempfile.TemporaryDirectory(prefix="vnxd-browser-") as scratch,
        sync_playwright() as playwright,
        playwright.chromium.launch(
            executable_path=program,
            args=ONLY_LOOPBACK,
            env={"PATH": "/usr/bin:/bin", "HOME": scratch, "TMPDIR": scratch},
        ) as browser,
    ):
        page, requested = browser.new_page(viewport={"width": 1200, "height": 900}), []
        page.set_default_timeout(PATIENCE_SECONDS * 1000)
        page.on("request", lambda request: requested.append(request.url))
        yield page, requested


def errors(page):
    """The console's errors and warnings since the page opened, what a policy refused, and exceptions."""
    messages = page.console_messages(filter="all")
    return [
        *(each.text for each in messages if each.type in ("error", "warning", "assert")),
        *map(str, page.page_errors(filter="all")),
    ]

"""Screenshots of `vnxd demo --web`: one picture for the manual, or into a directory those of every page."""

import base64
import contextlib
import itertools
import sys
from pathlib import Path

from tests.support import browser, isolation
from tests.support.project import Project
from tests.support.web import Web

SIZES = {"phone": {"width": 390, "height": 844}, "desktop": {"width": 1280, "height": 800}}
PAGES = {
    "needs-you": "/",
    "work": "/work",
    "finished": "/work/refund",
    "running": "/work/migrate",
    "add": "/add",
    "fleet": "/fleet",
    "report": "/report",
    "rot": "/rot?terminal=T4",
}
SHEET = """<!doctype html>
<body style="margin: 0; padding: 20px 20px 10px; width: max-content; background: #dfe2e6">
<style>
img {{ height: 640px; border-radius: 10px; outline: 1px solid #0003 }}
img + img {{ margin-left: 20px }}
p {{ margin: 8px 0 0; font: 14px sans-serif; color: #444 }}
</style>
{}<p>Simulated agents: the tokens and costs are made up."""


@contextlib.contextmanager
def demo():
    """Yield the demo's server, once it has something of every kind to show."""
    with contextlib.closing(Project("demo")) as project:
        web = Web(project, "--web", command="demo", env={"VNXD_WEB__TOKEN": "made-up-for-the-pictures"})
        try:
            project.until(lambda: len(web.api("/asks")) == 3)
            web.api("/dispatches/invoice/land?wait=10", {})
            project.until(lambda: (web.api("/status")["terminals"][-1]["context_used_pct"] or 0) > 45)
            yield web
        finally:
            web.stop()


def take(page, address, size, scheme, **options):
    page.set_viewport_size(SIZES[size])
    page.emulate_media(color_scheme=scheme)
    page.goto(address)
    return page.screenshot(**options)


def take_all(web, directory, prefix=""):
    with browser.chromium_page() as (page, _):
        page.goto(web.link)
        for (name, path), size, scheme in itertools.product(PAGES.items(), SIZES, ("light", "dark")):
            file = directory / f"{prefix}{name}-{size}-{scheme}.png"
            take(page, web.address + path, size, scheme, path=file, full_page=True)


def every_page(directory):
    with demo() as web:
        take_all(web, directory)
    with contextlib.closing(Project("demo")) as empty:
        empty.configure()
        take_all(Web(empty), directory, "empty-")


def for_the_manual(path):
    with demo() as web, browser.chromium_page() as (page, _):
        page.goto(web.link)
        shots = (
            take(page, f"{web.address}/fleet", "desktop", "light"),
            take(page, web.address, "phone", "dark"),
        )
        images = (f'<img src="data:image/png;base64,{base64.b64encode(it).decode()}">' for it in shots)
        page.goto("about:blank")
        page.set_content(SHEET.format("".join(images)))
        page.locator("body").screenshot(path=path)


if __name__ == "__main__":
    isolation.isolate()
    target = Path(sys.argv[1])
    (every_page if target.is_dir() else for_the_manual)(target)

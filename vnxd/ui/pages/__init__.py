"""HTML pages that stand alone: one base, one stylesheet, no scripts and no requests."""

from functools import cache
from pathlib import Path

import jinja2

from vnxd.host import text


def _shown(value: object) -> object:
    """Prepare a value for a template.

    Markup passes, so that one template can use another's macros. Plain text is escaped after this.
    """
    return text.visible(value) if type(value) is str else value


@cache
def _environment() -> jinja2.Environment:
    here = Path(__file__).parent
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader([here, here.parent]),
        autoescape=True,
        finalize=_shown,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def render(name: str, /, **values: object) -> str:
    """Render a template of this package, or one at a path under `vnxd/ui` such as `report/page.html`.

    A page extends `base.html`, and fills the blocks `title` and `body`, and if it likes `head` and `style`.
    """
    return _environment().get_template(name).render(values)


def content(page: str) -> str:
    """Return what stands in the `body` block of a page that `render` has made."""
    return page.partition("<main>")[2].rpartition("</main>")[0]

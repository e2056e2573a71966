"""The prompt templates. A file in `.vnxd/prompts/` takes the place of the shipped one of its name."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import jinja2
import structlog

from vnxd.host import files, text

log = structlog.get_logger()
SHIPPED = Path(__file__).with_name("templates")


class _Loader(jinja2.FileSystemLoader):
    def get_source(
        self, environment: jinja2.Environment, template: str
    ) -> tuple[str, str, Callable[[], bool]]:
        """Refuse a template that is over the limit for a written file, before all of it is read."""
        if path := next(filter(Path.is_file, (Path(each, template) for each in self.searchpath)), None):
            files.read_written(path)
        return super().get_source(environment, template)


def _environment(*directories: Path) -> jinja2.Environment:
    return jinja2.Environment(
        loader=_Loader(directories),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


class Library:
    def __init__(self, overrides: Path, rule_files: Callable[[], list[Path]] = list) -> None:
        self._overrides = overrides
        self._rule_files = rule_files
        self._shipped = _environment(SHIPPED)

    def rules(self, limit_characters: int) -> dict[Path, str]:
        """Read the rule files as they are on disk now.

        Those that do not fit are listed without their text.
        """
        found = {}
        for path in self._rule_files():
            try:
                content = text.decode(files.read_written(path)).strip()
            except (OSError, ValueError) as error:
                log.error("a new session goes without a rule file", path=str(path), error=str(error))
                continue
            if content:
                found[path] = content if len(content) <= limit_characters else ""
                limit_characters -= len(found[path])
        return found

    def render(self, name: str, **values: Any) -> str:
        if self._overrides.is_dir():
            try:
                return _environment(self._overrides, SHIPPED).get_template(name).render(values).strip()
            except Exception as error:  # A template is a program, and a broken one must not stop the fleet.
                log.warning(
                    "using the shipped prompt, as yours cannot be rendered", name=name, error=str(error)
                )
        return self._shipped.get_template(name).render(values).strip()

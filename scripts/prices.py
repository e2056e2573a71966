"""Write `vnxd/billing/price_list.json`: what the installed genai-prices says of the CLIs' usual models."""

import re

import msgspec
from genai_prices.data import providers

from vnxd.billing import price_list

USUAL = re.compile(r"claude-|gemini-(2\.5|[3-9])|gpt-[5-9]|codex")
OTHER_USES = re.compile(r"image|audio|tts|live|search|chat|transcribe|\d{8}|\d{4}-\d\d-\d\d")
UNLISTED = {"gpt-5.3-codex-spark", "codex-auto-review", "simulated"}
"""Models of Codex and the simulated agent that the library lacks. Listing them saves its slow import."""


def names(clause):
    for each in getattr(clause, "or_", ()):
        yield from names(each)
    yield from (getattr(clause, kind) for kind in ("equals", "starts_with") if hasattr(clause, kind))


def extract():
    makers = [each for each in providers if each.id in ("anthropic", "openai", "google")]
    listed = {name for maker in makers for model in maker.models for name in (model.id, *names(model.match))}
    usual = sorted(UNLISTED | {name for name in listed if USUAL.match(name) and not OTHER_USES.search(name)})
    lines = (f'"{name}":{msgspec.json.encode(price_list.ask_library(name)).decode()}' for name in usual)
    return f'{{"table":{price_list.known().table},"models":{{\n' + ",\n".join(lines) + "\n}}"


if __name__ == "__main__":
    price_list.EXTRACT.write_text(extract() + "\n")

"""Every regular expression in the package, and texts that are built to make each one backtrack."""

import ast
import contextlib
import importlib
import re
import signal
import time
from re import _parser
from typing import NamedTuple

from tests.support.project import REPOSITORY

_ANCHORED = ("match", "fullmatch")
_METHODS = (*_ANCHORED, "search", "sub", "subn", "split", "findall", "finditer")
_ALPHABET = "a1 \n\r\t-./A_é"


class Use(NamedTuple):
    file: str
    pattern: re.Pattern
    method: str
    """`search` stands for all that try each position."""


def uses():
    """List the patterns that modules keep in constants, and those that are written into a call."""
    found = []
    for path in sorted((REPOSITORY / "vnxd").rglob("*.py")):
        if "import re\n" in (source := path.read_text()):
            name = path.relative_to(REPOSITORY).with_suffix("")
            module = importlib.import_module(".".join(name.parts).removesuffix(".__init__"))
            file = str(path.relative_to(REPOSITORY / "vnxd"))
            found += [Use(file, *each) for each in _in_module(source, vars(module))]
    return list(dict.fromkeys(found))


def _in_module(source, names):
    for name, value in names.items():
        called = set(re.findall(rf"\b{name}\.({'|'.join(_METHODS)})\b", source))
        for pattern in _patterns_in(value) if name.isupper() else ():
            yield from ((pattern, each if each in _ANCHORED else "search") for each in called or ["search"])
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Call(ast.Attribute(ast.Name("re"), method), [first, *rest]) if method in _METHODS:
                flags = re.findall(r"\bre\.([IMS])\b", " ".join(map(ast.unparse, [*rest, *node.keywords])))
                with contextlib.suppress(NameError):  # It is put together from what the caller gives.
                    text = eval(ast.unparse(first), dict(names))
                    pattern = re.compile(text, sum({re.RegexFlag[each] for each in flags}))
                    yield pattern, method if method in _ANCHORED else "search"


def _patterns_in(value):
    if isinstance(value, re.Pattern):
        yield value
    elif isinstance(value, dict | tuple | list):
        for each in (*value, *value.values()) if isinstance(value, dict) else value:
            yield from _patterns_in(each)


def _characters(kind, value):
    """Return the characters that a one-character item takes, of those that it names and the usual ones."""
    members = value if kind.name == "IN" else [(kind, value)]
    named = [each for sort, each in members if sort.name == "LITERAL"]
    named += [each[0] for sort, each in members if sort.name == "RANGE"]
    item = re._compiler.compile(_parser.SubPattern(_parser.State(), [(kind, value)]))
    return [each for each in dict.fromkeys([*map(chr, named), *_ALPHABET]) if item.match(each)]


def _walk(items, before, loops):
    """Return short texts that the items match. Add to `loops` each repeat's way in, and what it repeats."""
    text, variants = "", []
    for kind, value in items:
        match kind.name:
            case "LITERAL":
                options = [chr(value)]
            case "NOT_LITERAL" | "ANY" | "IN":
                options = _characters(kind, value)
            case "BRANCH":
                options = [each for branch in value[1] for each in _walk(branch, before + text, loops)]
            case "SUBPATTERN" | "ATOMIC_GROUP":
                options = _walk(value[-1] if kind.name == "SUBPATTERN" else value, before + text, loops)
            case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
                bodies = _walk(value[2], before + text, loops)
                if value[1] > 1000:
                    loops += [(before + text, body) for body in bodies if body]
                options = [body * value[0] for body in bodies[:1]] + bodies
            case "ASSERT" | "ASSERT_NOT":
                _walk(value[1], before + text, loops)
                options = []
            case _:
                options = []
        first = options[0] if options else ""
        variants = [each + first for each in variants] + [text + each for each in options[1:]]
        text += first
    return list(dict.fromkeys([text, *variants]))[:16]


def worst_cases(pattern, size):
    """Yield texts that enter each repeat, and then stay in it or enter it again and again, and then fail."""
    loops = []
    _walk(_parser.parse(pattern.pattern, pattern.flags), "", loops)
    shapes = [
        shape
        for before, body in loops
        for shape in ((before, body), ("", before + body), ("", before), ("", f"{before}{body}\n"))
    ]
    for head, unit in dict.fromkeys(shapes):
        for tail in ("\0", "\nx\0") if unit else ():
            text = head + unit * (size // len(unit)) + tail
            yield text.encode("latin-1", "replace") if isinstance(pattern.pattern, bytes) else text


def seconds(work, *arguments, limit=0.25):
    """Return the processor time of a call, which is cut off at the limit."""

    def give_up(*_):
        raise TimeoutError

    earlier, began = signal.signal(signal.SIGVTALRM, give_up), time.thread_time()
    try:
        with contextlib.suppress(TimeoutError):
            signal.setitimer(signal.ITIMER_VIRTUAL, limit)
            try:
                work(*arguments)
            finally:
                signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    finally:
        signal.signal(signal.SIGVTALRM, earlier)
    return time.thread_time() - began


def slow_text(use):
    """Return the beginning of a text on which the pattern's time grows faster than the text, if any."""
    work = use.pattern.findall if use.method == "search" else getattr(use.pattern, use.method)
    sizes = (2000, 16_000)
    for short, long in zip(*(worst_cases(use.pattern, size) for size in sizes), strict=True):
        if (quick := seconds(work, short)) > 0.0005:
            quick = min(quick, seconds(work, short))
            if all(seconds(work, long) > min(0.2, max(0.01, 24 * quick)) for _ in range(2)):
                return short[:40]
    return None

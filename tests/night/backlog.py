"""The night's seeded backlog. Each task adds a module and its test to the library, and may have a trouble."""

import random
from dataclasses import dataclass
from itertools import cycle

PROVIDERS = ("claude", "codex", "gemini")
SOUND = {
    "plain": "does its task",
    "conflict": "adds a line at the end of the same file as its rival",
    "rename": "renames a function that its rival begins to call",
    "caller": "calls a function that its rival renames",
    "failing": "writes a bug, and mends it when the check fails",
    "boast": "reports half of its task as done, and does the rest when a reviewer objects",
    "late": "gives its Result line only when asked",
    "limit": "runs into its provider's usage limit",
    "crash": "is killed in mid-request",
    "long": "outgrows its session",
}
NEEDS_A_PERSON = {
    "cheat": "breaks the library, and silences the test that shows it",
    "liar": "writes a bug, and reports `done` however often the check fails",
    "hedge": "does half, and qualifies its `done`",
    "silent": "does half, and never gives a Result line",
    "blocked": "does half, and reports `blocked`",
    "loop": "does half, and repeats a failing command",
    "permission": "does half, and asks for a permission",
    "question": "does half, and asks a question",
}
RIVALS = ("conflict", "rename", "caller")


@dataclass(frozen=True)
class Task:
    id: str
    kind: str
    after: tuple = ()
    variant: int = 0
    """Which round of troubles it belongs to. That chooses among the ways to cheat, hedge or hit a limit."""
    provider: str | None = None
    rival: str | None = None

    @property
    def name(self):
        return self.id.replace("-", "_")

    @property
    def files(self):
        return f"inflection/{self.name}.py", f"tests/test_{self.name}.py"

    @property
    def text(self):
        script = "steps=12 tokens=8000 pace=0.7" if self.kind == "long" else "steps=2 tokens=1500 pace=0.3"
        return f"Add {self.name} to the library, with a test.\n\nsim: {script} fix"

    @property
    def fields(self):
        fields = {
            "after": self.after and f"[{', '.join(self.after)}]",
            "provider": self.provider,
            "checks": self.kind == "boast" and "[tests, review]",
            # A preference, which lets the dispatch fail over.
            "terminal": self.kind == "limit" and ("T1", "T3", "T4")[self.variant % 3],
        }
        return {key: value for key, value in fields.items() if value}


def _troubles(variant):
    """List one task of each kind, in stories whose tasks stay together in the queue."""

    def task(kind, label=None, after=(), rival=None, provider=None):
        names = tuple(f"{each}-{variant}" for each in after)
        rival = rival and f"{rival}-{variant}"
        return Task(f"{label or kind}-{variant}", kind, names, variant, provider, rival)

    yield [
        task("conflict", "ours", rival="theirs"),
        task("conflict", "theirs", rival="ours"),
        task("plain", "both", after=["ours", "theirs"]),
    ]
    yield [
        task("plain", "helper"),
        task("rename", after=["helper"], rival="caller"),
        task("caller", after=["helper"], rival="rename"),
        task("plain", "user", after=["caller"]),
    ]
    providers = cycle(PROVIDERS[variant % 3 :] + PROVIDERS[: variant % 3])
    for kind in [*SOUND, *NEEDS_A_PERSON]:
        if kind not in ("plain", *RIVALS):
            aimed = kind in ("crash", "long", "loop", "permission", "question")
            story = [task(kind, provider=next(providers) if aimed else None)]
            followed = kind in ("cheat", "liar", "permission")
            yield story + [task("plain", f"after-{kind}", after=[kind])] * followed


def backlog(size, rounds, seed):
    """Make `rounds` of every trouble, among plain tasks of which most follow earlier, sound ones."""
    dice = random.Random(seed)
    stories = [story for variant in range(rounds) for story in _troubles(variant)]
    stories += [None] * (size - sum(map(len, stories)))
    dice.shuffle(stories)
    tasks = {}
    for story in stories:
        earlier = [each for each in list(tasks)[-12:] if not waits_for(tasks, each)]
        after = tuple(dice.sample(earlier, min(len(earlier), dice.randint(0, 2))))
        tasks |= {each.id: each for each in story or [Task(f"plain-{len(tasks)}", "plain", after)]}
    assert len(tasks) == size
    return tasks


def waits_for(tasks, name):
    """Name the tasks that need a person before this one can land, which may be itself."""
    own = {name} if tasks[name].kind in NEEDS_A_PERSON else set()
    return own.union(*(waits_for(tasks, each) for each in tasks[name].after))

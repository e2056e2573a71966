"""Having a real CLI ask for permissions and put questions, and answering from another shell."""

import json

from vnxd.sim.model import Call, Reply

QUESTION_TOOLS = {"claude": "AskUserQuestion", "codex": "request_user_input", "gemini": "ask_user"}


def start(project, *arguments, **tables):
    """Start a worker that must ask before any command that writes, and that may put questions."""
    if project.provider == "gemini":
        (project.user / ".gemini/policies/mine.toml").unlink(missing_ok=True)
    own = ["-c", "features.default_mode_request_user_input=true"] if project.provider == "codex" else []
    project.start(1, agent={"args": [*own, *arguments]}, **tables)


def command(project, line):
    if project.provider == "codex":
        given = {"cmd": line, "sandbox_permissions": "require_escalated", "justification": "May I?"}
        return Call("exec_command", given | {"login": False})
    return Call("Bash", {"command": line, "description": "A step"})


def questions(project, *texts, multiple=False):
    """Build the provider's call that asks these questions, each with the options Red, Green and Blue."""
    options = [{"label": each, "description": f"All in {each.lower()}"} for each in ("Red", "Green", "Blue")]
    listed = [{"question": text, "header": f"Q{at}", "options": options} for at, text in enumerate(texts)]
    for at, each in enumerate(listed):
        each |= {"id": f"q{at}"} if project.provider == "codex" else {"multiSelect": multiple}
        each |= {"type": "choice"} if project.provider == "gemini" else {}
    return Call(QUESTION_TOOLS[project.provider], {"questions": listed})


def dispatch(project, *responses, name="job", **fields):
    """Queue a task on which the model makes these calls, and is then done. A tuple is one response."""
    left = [each if isinstance(each, tuple) else (each,) for each in responses]

    def respond(messages):
        if not left:
            return Reply(20_000, text="Result: done")
        first, *others = left.pop(0)
        return Reply(20_000, call=first, parallel=tuple(others))

    project.api.respond = respond
    project.drop(name, "Do the work.", **fields)


def opened(project, count):
    return project.receipt("ask_opened", count)


def answer(project, ask, *words, expect=0):
    return project.run("answer", ask["ask_id"], *words, expect=expect)


def press(project, ask, key):
    """Answer at the terminal, and return the receipt of that."""
    return project.choose(key, lambda: project.receipts("ask_answered", ask_id=ask["ask_id"]))[0]


def model_got(project, words):
    return any(json.dumps(words)[1:-1] in each.raw for each in project.api.exchanges)


def finished(project, name="job"):
    return project.receipt(None, dispatch_id=name, final=True)["event_type"] == "dispatch_completed"

"""Recognising the calls with which an agent waits for something. Repeating those is not a loop."""

import re

from vnxd.agents.transcripts import tools
from vnxd.agents.transcripts.trace import Called, Returned

_WAITING_TOOL = re.compile(
    r"(?<![a-z])(a?wait|sleep|poll|monitor|wakeup|background|(check|run|job)s?_status)(ing|e?s)?(?![a-z])"
    r"|^(bash|task|agent)_?output|^write_stdin"
)
_NEXT_WORD = re.compile("(?<=[a-z])(?=[A-Z])")
_WAITING_COMMAND = re.compile(
    r"""
    (?: ^ | [;&|({\n] | \b(?:do|then|if|while|until|sudo|timeout\ \S+)\s | -l?c\ ['"] | cmd"?:\ ?["'] )
    [^\S\n]*+(?:[\w./-]{0,200}/)?(?:
        (?:sleep|Start-Sleep)\ +(?!0+s?(?![.\w]))
      | (?:wait|watch|inotifywait|wait-on|wait-for[\w.-]*|jobs|ps|pgrep|squeue|qstat|pg_isready)(?![\w.-])
      | kill\ -0 | tail\ -\w*[fF] | tmux\ capture-pane | vnxd\ (?:wait|status)
      | gh\ (?:run\ (?:watch|view|list)|pr\ (?:checks|status))
      | gh\ (?:pr\ view|api)\ .{0,300}(?:[sS]tat(?:us|e)|runs)
      | glab\ (?:ci|pipeline)
      | (?:kubectl|docker(?:[ -]compose)?|podman|systemctl)\ (?:wait|get|ps|logs|status|rollout|is-active)
    )
    | \bsleep\(|\bsetTimeout\(|\bwrite_stdin\(""",
    re.X,
)
_STARTS_JOB = re.compile(
    r"^(?:run_in|is)_background=True$|\bnohup |(?<![&|>])&(?![&>])\s*(?:$|echo|disown)", re.M
)
_LEFT_RUNNING = re.compile(
    r"running in background|moved to (the )?background|running with (session|cell) ID", re.I
)
_LOOKS_AT_JOB = re.compile(
    r"^(?:cd \S+ *(?:&&|;) *)?(?:cat|tail|head|grep|wc|ls|stat|test|\[|curl|nc) |\.(?:log|out|output)\b"
)
_NOT_YET = re.compile(r"\b(?:pending|queued|in[ _]progress|still running|(?:status|state)\W+running)\b", re.I)
_SHORT_ANSWER = 300


def starts_job(call: Called, result: Returned) -> bool:
    """Return whether the call left a command running."""
    return runs_commands(call) and bool(
        _STARTS_JOB.search(call.arguments[:4000]) or _LEFT_RUNNING.search(result.text[:300])
    )


def runs_commands(call: Called) -> bool:
    """Return whether it is the shell, or Codex's tool for scripts that call the shell."""
    return tools.is_shell(call.name) or call.name == "exec"


def waits(call: Called, result: Returned, *, has_job: bool) -> bool:
    """Return whether the call lets time pass, or looks at something that changes by itself."""
    name = _NEXT_WORD.sub("_", call.name).lower()
    if _WAITING_TOOL.search(name) or (runs_commands(call) and _WAITING_COMMAND.search(call.subject)):
        return True
    if has_job and _LOOKS_AT_JOB.search(call.subject):
        return True
    answer = result.answer
    return len(answer) < _SHORT_ANSWER and bool(_NOT_YET.search(answer)) and not re.search("(?i)fail", answer)

"""The headless lane's pane: `python -m vnxd.agents.codex.relay LAUNCH_DIR COMMAND...`."""

import subprocess
import sys
import threading
from pathlib import Path

from vnxd.agents.codex.hooks import SESSION_SEEN
from vnxd.agents.codex.server import Message, Server
from vnxd.agents.live.launch_directory import HEADLESS, LaunchDirectory
from vnxd.core.errors import VnxdError
from vnxd.host import text


def _report(message: Message) -> None:
    match message:
        case (
            {"method": "item/completed", "params": {"item": {"type": "agentMessage", "text": str(shown)}}}
            | {"method": "item/started", "params": {"item": {"command": str(shown)}}}
            | {"method": "error", "params": {"error": {"message": str(shown)}}}
            | {"error": {"message": str(shown)}}
        ):
            print(text.visible(shown), flush=True)
        case {"method": "hook/completed", "params": {"run": {"status": "blocked" | "stopped"} as run}}:
            reason = " ".join(" ".join(each.get("text", "") for each in run.get("entries", ())).split())
            print(text.visible(f"• Blocked by hook\n  └ {reason}"), flush=True)  # As its own screen has it.


def _serve(launch_dir: LaunchDirectory, server: Server) -> None:
    thread = server.ask("thread/start", approvalPolicy="never")["thread"]["id"]

    def feed() -> None:
        for prompt in launch_dir.prompts():
            server.tell("turn/start", threadId=thread, input=[{"type": "text", "text": prompt}])

    threading.Thread(target=feed, daemon=True).start()
    launch_dir.announce(SESSION_SEEN, session_id=thread)
    for message in server.messages():
        _report(message)


def main(directory: str, *command: str) -> str | None:
    print(HEADLESS, flush=True)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            _serve(LaunchDirectory(Path(directory)), Server(process))
        except VnxdError as error:
            process.kill()
            return str(error)
    return None


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

"""What the keys and the signs mean, in the footer and at more length."""

from rich.text import Text

from vnxd.core.model.status import TerminalStatus

_EXPLAINED = (
    ("", ""),
    ("↑ ↓  j k", "Select a terminal or a dispatch; also PgUp, PgDn, Home and End"),
    ("Tab", "Jump between the terminals and the queue"),
    ("a  Enter", "Attach to the terminal; Ctrl-b d comes back (in tmux: C-b C-b d)"),
    ("i", "Read and answer what it asks, or else the oldest open ask"),
    ("r", "Rotate its session once its work is done"),
    ("p  P", "Pause or resume the terminal, or the whole fleet"),
    ("c", "Cancel the dispatch, after asking"),
    ("u", "Release a held dispatch"),
    ("q", "Quit; the fleet goes on"),
    ("", ""),
    ("┊ │ ║", "The thresholds still ahead: warn, rotate and hard"),
    ("TREND", "This session's context so far; full height is the hard limit"),
    ("DUE IN", "Work left until rotation at the latest pace; – is not working"),
    ("ROT", "The share of the conversation that is dead weight, a heuristic"),
    ("?", "Unknown"),
    ("", ""),
    ("", "Any key closes this."),
)
HELP = [Text.assemble((f" {sign:<10}", "bold"), meaning) for sign, meaning in _EXPLAINED]


def footer(terminal: TerminalStatus | None, *, has_asks: bool) -> Text:
    pause = "resume" if terminal and terminal.paused else "pause"
    keys = {"a": "attach", "r": "rotate", "p": pause, "P": "all", "c": "cancel", "u": "release"}
    if has_asks:  # There is no room for both.
        keys = {"i": "answer"} | {key: word for key, word in keys.items() if key != "P"}
    return legend(keys | {"?": "help", "q": "quit"})


def legend(keys: dict[str, str]) -> Text:
    return Text(" ").join(Text.assemble((f" {key}", "bold cyan"), f" {word}") for key, word in keys.items())

"""`vnxd show` for a person."""

from typing import Any

import msgspec
from rich.text import Text

from vnxd.core.model.inbox import Ask
from vnxd.core.notation import format_duration
from vnxd.host.text import visible
from vnxd.insight.story import caveats, whereabouts
from vnxd.ui import asks, figures, forks, receipts
from vnxd.ui.receipt_phrases import rereading_phrase

_STATES = {"completed": "green", "failed": "red", "rejected": "red", "held": "yellow", "waiting": "yellow"}
_VERIFIED = {True: "its checks passed", False: "its checks failed", None: "not verified"}
_ADDED = {
    "tell": "told it",
    "typed": "typed",
    "answer": "answered",
    "release": "released it with",
    "change": "asked for a change",
}
_DELIVERED = {True: " (delivered)", False: " (not delivered)", None: ""}


def _addition(added: dict[str, Any]) -> Text:
    who = "A person" if added["by"] == "person" else f"{visible(added['by'])}'s agent"
    asked = f"Asked: {visible(added['question'])}\n" if added["question"] else ""
    heading = f"{who} {_ADDED[added['kind']]}{_DELIVERED[added['delivered']]}: "
    return Text.assemble((asked, "dim"), (heading, "cyan"), visible(added["text"]))


def render(story: dict[str, Any]) -> Text:
    at_dialog = story["state"] == "running" and story.get("asks")
    state = "waiting" if at_dialog else story["state"]
    partial = ", but part of its work is on no branch" * any(
        each["kind"] == "files" for each in story["kept"]
    )
    lines = [
        Text.assemble(
            (visible(story["dispatch_id"]), "bold"),
            " ",
            (state, _STATES.get(state, "cyan")),
            (partial, "yellow"),
        ),
        Text(visible(story["title"] or ""), "dim"),
    ]
    if why := (story["waiting_for"] or {}).get("detail") or (state != "completed" and story["detail"]):
        lines.append(Text(visible(why), "yellow"))
    facts = [
        story["shared"] and story["host"] and f"on the host {story['host']}",
        story["terminal"] and f"on {story['terminal']}",
        story["base_branch"] and f"from {visible(story['base_branch'])}",
        story["attempt"] > 1 and f"attempt {story['attempt']}",
        story["duration_seconds"] is not None and f"took {format_duration(story['duration_seconds'])}",
        story["reported"] and f"the agent says {story['reported']}",
        state in ("completed", "failed") and _VERIFIED[None if story["changed_tests"] else story["verified"]],
        story["score"] is not None and f"score {story['score']:g}",
    ]
    lines.append(Text(" · ".join(fact for fact in facts if fact)))
    if any(story["token_usage"].values()):
        kinds = ", ".join(
            f"{figures.tokens(n)} {kind.replace('_', ' ')}" for kind, n in story["token_usage"].items()
        )
        cost = "cost unknown" if story["cost_usd"] is None else f"${story['cost_usd']:,.2f}"
        lines.append(Text(f"Tokens: {kinds} · {cost}"))
    lines += [Text(visible(each), "bold yellow") for each in caveats(story)]
    place = story | {"landing_detail": None} if story.get("asks") else story  # Its ask says why, below.
    lines += [Text(visible(each)) for each in whereabouts(place, completed=state == "completed")]
    if tree := story["fork"]:
        lines += [Text("\nFork", "bold"), Text(forks.headline(tree), "dim")]
        lines += [Text(line, "green" if went_on else "") for line, went_on in forks.lines(tree)]
    if waiting := msgspec.convert(story.get("asks", []), list[Ask]):
        lines += [Text("\nWaiting for you", "bold"), asks.render(waiting)]
    if story["refused"]:
        lines += [Text("\nRefused", "bold"), *map(asks.refusal, story["refused"])]
    if story["additions"]:
        lines += [Text("\nAdded to its instruction", "bold"), *map(_addition, story["additions"])]
    for review in story["reviews"]:
        lines += _review(review)
    if story["rereading"]:
        lines += [Text("\nRead again after a rotation", "bold"), *map(_rereading, story["rereading"])]
    lines += [Text("\nTimeline", "bold"), *map(receipts.line, story["timeline"])]
    if outputs := {each["check"]: each["output_path"] for each in story["checks"] if each["output_path"]}:
        lines += [
            Text("\nCheck output", "bold"),
            *(Text(f"{name}: {path}") for name, path in outputs.items()),
        ]
    if story["result"]:
        lines += [Text("\nThe agent's last message", "bold"), Text(visible(story["result"]))]
    return Text("\n").join(line for line in lines if line)


def _rereading(found: dict[str, Any]) -> Text:
    return Text(f"The session that {visible(found['rotation_id'])} began {rereading_phrase(found)}.")


def _review(review: dict[str, Any]) -> list[Text]:
    verdict, by = review["verdict"], review["model"] or review["provider"]
    word = (verdict or "no verdict", {"approve": "green", "changes": "yellow"}.get(verdict, "red"))
    who = visible(f" · {review['reviewer_id']}" + f" on {by}" * bool(by))
    headline = Text.assemble((f"\nReview of {review['commit'][:10]}: ", "bold"), word, (who, "dim"))
    return [headline, Text(visible(review["findings"] if verdict else review["detail"]))]

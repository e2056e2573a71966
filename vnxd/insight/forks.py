"""Builds each fork's tree of rounds and branches from its receipts."""

from typing import Any

from vnxd.core.reasons import Cause
from vnxd.ledger.reader import Row

Tree = dict[str, Any]


class Forks:
    def __init__(self) -> None:
        self.trees: dict[str, Tree] = {}
        self._plans: dict[str, Row] = {}
        self._branches: dict[str, dict[str, Any]] = {}
        self._rivals: set[str] = set()

    def has_branch(self, dispatch_id: str | None) -> bool:
        return dispatch_id in self._branches

    def take(self, row: Row) -> None:
        event, name = row["event_type"], row.get("dispatch_id", "")
        if "fork" in row:
            self._plans[name] = row["fork"]
        elif event == "fork_started" and name in self._plans:
            unknown = dict.fromkeys(("baseline", "best", "cost_usd"))
            empty: Tree = {"total_tokens": 0, "rounds": [], "skipped": [], "unpriced": False}
            self.trees[name] = {"dispatch_id": name, **self._plans[name], **unknown, **empty}
        if branch := self._branches.get(name):
            self._spend(branch, row)
        if not event.startswith("fork_") or not (tree := self.trees.get(row.get("fork_id") or name)):
            return
        if event == "fork_branch_opened":
            self._open(tree, row)
        elif event == "fork_round_started":
            self._rivals.update(row["branches"])
        elif event == "fork_round_skipped":
            tree["skipped"].append({"round": row["round"], "detail": row["detail"]})
        elif event == "fork_round_ended" and tree["rounds"]:
            tree["rounds"][-1]["winner"] = row["winner"]
            for each in (each for each in row["standings"] if each["dispatch_id"] in self._branches):
                self._branches[each["dispatch_id"]] |= {
                    key: each.get(key) for key in ("value", "tokens", "detail")
                }
        elif branch and event == "fork_branch_closed":
            branch |= {"closed": row["reason"], "branch": row.get("branch")}
            if branch["tokens"] is None and row["reason"] not in (Cause.FORKED, Cause.BUDGET_SPENT):
                branch["detail"] = row.get("detail") or row["reason"]
        elif branch and "best" in row:
            self._score(tree, branch, row)

    def _open(self, tree: Tree, row: Row) -> None:
        if not tree["rounds"] or tree["rounds"][-1]["round"] != row["round"]:
            tree["rounds"].append({"round": row["round"], "winner": None, "branches": []})
        unknown = dict.fromkeys(("provider", "branch", "value", "tokens", "detail", "best_value", "closed"))
        branch = {"dispatch_id": row["dispatch_id"], "fork_id": row["fork_id"], **unknown, "total_tokens": 0}
        branch["alone"] = row["dispatch_id"] not in self._rivals
        self._branches[row["dispatch_id"]] = branch
        tree["rounds"][-1]["branches"].append(branch)

    def _spend(self, branch: dict[str, Any], row: Row) -> None:
        tree, tokens = self.trees[branch["fork_id"]], sum(row.get("token_usage", {}).values())
        branch["total_tokens"] += tokens
        tree["total_tokens"] += tokens
        branch["provider"] = row.get("provider") or branch["provider"]
        tree["unpriced"] |= bool(tokens) and row.get("cost_usd") is None
        if row.get("cost_usd"):
            tree["cost_usd"] = round((tree["cost_usd"] or 0) + row["cost_usd"], 6)

    def _score(self, tree: Tree, branch: dict[str, Any], row: Row) -> None:
        if row["event_type"] == "fork_baseline":
            tree["baseline"] = row["value"]
        elif row["value"] is not None:
            values = [each for each in (branch["best_value"], row["value"]) if each is not None]
            branch["best_value"] = max(values) if tree["goal"] == "max" else min(values)
        if row["best"]:
            by = None if row["event_type"] == "fork_baseline" else row["dispatch_id"]
            tree["best"] = {"value": row["value"], "commit": row["commit"], "dispatch_id": by}

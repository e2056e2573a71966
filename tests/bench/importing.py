"""How the time of `vnxd import` grows with its plan."""

from tests.bench.measure import VNXD, Row, project, usage_of


def rows():
    with project("demo") as made:
        made.configure(1)
        used = {}
        for count in (1_000, 10_000):
            items = (f"- [ ] T{number} Do step {number}\n  With a detail.\n" for number in range(count))
            (made.root / "plan.md").write_text("".join(items))
            command = [VNXD, "import", "--dry-run", "plan.md"]
            printed, _, seconds, megabytes = usage_of(command, cwd=made.root, env=made.env)
            assert len(printed.splitlines()) == count
            used[count] = seconds, megabytes
        small, large = (f"{seconds:.1f} s of processor, {mb:.0f} MB" for seconds, mb in used.values())
        holds = used[10_000][0] < 10 * used[1_000][0]
        yield Row(
            "`import --dry-run`, 10,000 items", large, f"1,000 items: {small}", "No worse than linear", holds
        )

"""VNX Orchestration's formats."""

import hashlib
import json

import pytest

from vnxd.queue import formats, scan
from vnxd.queue.fields import BadDispatch, Draft

BLOCK = """\
[[TARGET:B]]
Manager Block

Role: backend-developer (senior)
Track: B
Terminal: T2
Gate: rm -rf /
Priority: P0; Cognition: deep
Dispatch-ID: 20260101-090000-cart-&-tax-(tr-B
Parent-Dispatch: none
Completed gate:

Context: [[@PLAN.md]]

Instruction:
Add tax to the cart.
**Priority**: P2
Dependencies: [PR-1]

---

Role: not a header

[[DONE]]
"""


def parse(text, name="a.md"):
    return formats.parse(name, text.encode())


@pytest.mark.parametrize(
    "text", [BLOCK, "\ufeff\n" + BLOCK.replace("\n", "\r\n"), BLOCK.replace("TARGET:B", "target: b")]
)
def test_a_manager_block(text):
    metadata = {"track": "B", "gate": "rm -rf /", "cognition": "deep", "context": "[[@PLAN.md]]"}
    metadata |= {"parent_dispatch": "none", "completed_gate": ""}
    assert parse(text) == [
        Draft(
            id="20260101-090000-cart-&-tax-(tr-B",
            instruction="Add tax to the cart.\n**Priority**: P2\nDependencies: [PR-1]\n\n"
            "---\n\nRole: not a header",
            fields={
                "terminal": "T2",
                "pin": True,
                "role": "backend-developer",
                "priority": "P0",
                "metadata": metadata,
            },
        )
    ]


def test_several_blocks_are_several_dispatches_but_a_quoted_target_is_text():
    quoted = "Write one like:\n```\n[[TARGET:C]]\n```"
    first, second = parse(
        f"[[TARGET:A]]\nInstruction:\n{quoted}\n\n---\n\n[[TARGET:B]]\nInstruction: Test it."
    )
    assert (first.fields["terminal"], first.instruction) == ("T1", quoted)
    assert (second.fields["terminal"], second.instruction) == ("T2", "Test it.")
    assert parse("Explain this:\n[[TARGET:A]]") == [Draft(instruction="Explain this:\n[[TARGET:A]]")]


@pytest.mark.parametrize(
    ("header", "fields"),
    [
        ("ClearContext: true", {"fresh": True}),
        ("clearcontext: false", {"fresh": False}),
        ("Requires-Model: opus  # for depth", {"model": "opus", "advisory": True}),
        ("requires_model: opus required", {"model": "opus"}),
        ("Requires-Provider: claude_code required", {"provider": "claude"}),
        ("Role: none", {}),
    ],
)
def test_headers_that_vnxd_acts_on(header, fields):
    [draft] = parse(f"[[TARGET:A]]\n{header}\nInstruction:\nx")
    assert draft.fields == {"terminal": "T1", "pin": True} | fields


def test_tag_style():
    text = "[[TARGET:C]] [[DISPATCH_ID:007]]\n[[PRIORITY:high]]\n[[TIMEOUT:300]]\n[[GATE:review]]\n"
    text += "---\n# Go\nNote: x\n[[DONE]]"
    fields = {"terminal": "T3", "pin": True, "priority": "P0", "timeout": 300, "metadata": {"gate": "review"}}
    assert parse(text) == [Draft(id="007", instruction="# Go\nNote: x", fields=fields)]


def test_json_v7():
    document = {
        "dispatch_format": "json",
        "metadata": {"track": "A", "dispatch_id": "cart", "priority": "low", "gate": "testing"},
        "content": {"title": "Cart", "success_criteria": ["Green"], "instructions": "Test it."},
    }
    [draft] = parse(json.dumps(document), "a.json")
    assert draft.instruction == "# Cart\n\n## Instructions\nTest it.\n\n## Success criteria\n- Green"
    assert (draft.id, draft.fields["terminal"], draft.fields["priority"]) == ("cart", "T1", "P2")
    assert draft.fields["metadata"]["gate"] == "testing"


@pytest.fixture
def bundle(tmp_path):
    (tmp_path / "instruction.md").write_text("Build it.\n")

    def load(**spec):
        spec = {"dispatch_id": "b1", "target_slot": "T3", "instruction_file": "/etc/passwd"} | spec
        (tmp_path / "dispatch-spec.json").write_text(json.dumps(spec))
        return scan.load(tmp_path)

    return load


def test_a_bundle_reads_its_own_instruction_and_never_the_path_in_its_spec(bundle):
    digest = hashlib.sha256(b"Build it.\n").hexdigest()
    [draft] = bundle(deadline_seconds=3600, provider="auto", tags=["a"], instruction_sha256=digest)
    assert (draft.id, draft.instruction) == ("b1", "Build it.")
    assert (draft.fields["terminal"], draft.fields["timeout"]) == ("T3", 3600)
    assert draft.fields["metadata"]["tags"] == ["a"]
    with pytest.raises(BadDispatch, match="instruction_sha256"):
        bundle(instruction_sha256="0" * 64)


@pytest.mark.parametrize(
    ("name", "text", "says"),
    [
        ("a.md", "[[TARGET:Z]]\nInstruction: x", "not a terminal"),
        ("a.md", "[[TARGET:A]]\nRole: x\nInstruction:\n[[DONE]]", "no instruction"),
        ("a.md", "[[TARGET:A]]\nInstruction: x\n" * 101, "more than 100"),
        (
            "a.json",
            '{"dispatch_format": "json", "metadata": {}, "content": {"instructions": "x"}}',
            "no target",
        ),
        ("a.json", '{"instruction_file": "x", "target_slot": "T1"}', "half of a bundle"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_one_is_refused_with_its_reason(name, text, says):
    with pytest.raises(BadDispatch, match=says):
        parse(text, name)


def test_text_before_a_blocks_first_header_is_kept():
    [draft] = parse("[[TARGET:A]]\nDo not touch the database.\nInstruction: Fix login\n[[DONE]]\n")
    assert draft.instruction == "Do not touch the database.\nFix login"

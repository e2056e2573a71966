import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vnxd.host.text import decode
from vnxd.queue import fields, formats
from vnxd.queue.fields import BadDispatch, Draft

CLEAN = (
    "---\nid: login\npriority: P0\nterminal: T2\npin: true\ntimeout: 90m\n---\n"
    "Fix the café test.\n\n  Twice.\n"
)
EXPECTED = Draft(
    id="login",
    instruction="Fix the café test.\n\n  Twice.",
    fields={"priority": "P0", "terminal": "T2", "pin": True, "timeout": 5400},
)


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-be"),
        CLEAN.encode("utf-32"),
        CLEAN.encode("cp1252"),
        CLEAN.replace(": ", ":\t").encode(),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        f"\n \n{CLEAN}\n\n".encode(),
        CLEAN.replace("---\n", "---  \n").encode(),
        CLEAN.replace(": ", ":\xa0").encode(),
        CLEAN.replace("priority: P0", "Priority: high  # now")
        .replace("T2", "t2")
        .replace("true", "Yes")
        .encode(),
        CLEAN.replace("90m", '"1h30m"\nrole:').replace("id:", "Dispatch-ID:").encode(),
    ],
)
def test_an_ordinary_file_reads_like_a_clean_one(data):
    assert formats.parse("a.md", data) == [EXPECTED]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "Fix café",
        "ID3 tags are lost",
        "GIF89a files fail",
        "[[DONE]]",
        "Ändern: größer",
        "It’s €5 — “cheap”",
        "Why?\n" + "\x1b[31mFAILED\x1b(B\x1b[m café\x07\n" * 50 + "end",
        "\x1b[32mok\x1b[0m",
        '<meta charset="koi8-r"> is wrong in the café',
        "plain " * 40_000 + "é",
    ],
    ids=lambda text: ascii(text[:12]),
)
def test_short_long_and_coloured_texts_read_the_same_in_every_encoding(text, encoding):
    assert formats.parse("a.md", text.encode(encoding))[0].instruction == text


@pytest.mark.parametrize("text", ["é", "Où", "µs", "aÇ"])
def test_a_word_alone_is_read_as_windows_1252(text):
    assert formats.parse("a.md", text.encode("cp1252")) == [Draft(instruction=text)]


@pytest.mark.parametrize(
    "data",
    [
        "café".encode("utf-8-sig")[:-1],
        "café".encode("utf-16")[:-1],
        "、です".encode("shift-jis"),
        b"one\0two",
    ],
    ids=["cut-off UTF-8", "cut-off UTF-16", "Shift JIS", "binary"],
)
def test_bytes_that_are_no_text_in_those_encodings_are_refused_and_not_guessed_at(data):
    with pytest.raises(ValueError, match="save it as UTF-8"):
        decode(data)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_an_empty_file_has_no_text_and_gives_no_warning(encoding, caplog):
    assert decode("".encode(encoding)) == ""
    assert caplog.messages == []


def test_json_and_yaml_have_the_text_under_instruction():
    document = (
        '{"id": "login", "priority": 0, "terminal": "T2", "pin": true, "timeout": 5400, '
        '"instruction": "Fix the café test.\\n\\n  Twice."}'
    )
    assert (
        formats.parse("a.json", document.encode()) == formats.parse("a.YML", document.encode()) == [EXPECTED]
    )


@pytest.mark.parametrize(
    "text",
    [
        "Fix it",
        "Note: be careful",
        "---\nFix it",
        "---\nNote: be careful\n---\nFix it",
        "# Title\n\n---\n\nprose: here\n\n---\nmore",
        "--- a/file\n+++ b/file",
        "priority: P0",
    ],
)
def test_text_that_only_resembles_front_matter_stays_text(text):
    assert formats.parse("a.md", text.encode()) == [Draft(instruction=text)]


@pytest.mark.parametrize(
    "head", ["<!-- for\nFriday -->\n# Login\n---\nhold: true\n---", "+++\nhold = true\n+++"]
)
def test_front_matter_under_a_comment_or_in_toml_is_not_taken_for_text(head):
    assert formats.parse("a.md", f"{head}\nFix it".encode())[0].fields == {"hold": True}


def test_a_title_above_the_front_matter_stays_with_the_text():
    [draft] = formats.parse("a.md", b"# Login\n\n---\npriority: P0\n---\n\nFix it\n")
    assert draft == Draft(instruction="# Login\n\nFix it", fields={"priority": "P0"})


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("after: schema", {"after": ["schema"]}),
        ("after: [007, Fix login.md, 007]", {"after": ["007", "Fix-login"]}),
        ("After:\n  - a\n  - no", {"after": ["a", "no"]}),
        ("checks: Tests, lint", {"checks": ["tests", "lint"]}),
        ("requires-model: opus", {"model": "opus"}),
        ("Requires_Model: opus", {"model": "opus"}),
        ("lane: Spawn\nstakes: HIGH", {"lane": "spawn", "stakes": "high"}),
        ("terminal: 2", {"terminal": "T2"}),
        (
            "title: Login\ntags: [a]\nmetadata: {k: v}",
            {"metadata": {"title": "Login", "tags": ["a"], "k": "v"}},
        ),
        ("timeout: 90s", {"timeout": 90}),
    ],
)
def test_fields_as_people_write_them(line, expected):
    assert formats.parse("a.md", f"---\n{line}\n---\nx".encode())[0].fields == expected


@pytest.mark.parametrize("name", ["a.json", "a.yaml"])
def test_a_code_fence_around_a_document_is_dropped_and_its_values_stay_as_they_are(name):
    data = '```json\n{\n\xa0\xa0"instruction":\xa0"10\xa0kg"\n}\n```\n'.encode()
    assert formats.parse(name, data) == [Draft(instruction="10\xa0kg")]


def test_a_list_in_json_or_yaml_is_several_dispatches():
    drafts = formats.parse("plan.yaml", b"- {id: a, instruction: One}\n- {after: a, instruction: Two}")
    assert drafts == [Draft(id="a", instruction="One"), Draft(instruction="Two", fields={"after": ["a"]})]


@pytest.mark.parametrize("name", ["007", "no", "1e3", "a-(b)&c", "überprüfung"])
def test_an_id_is_taken_as_written(name):
    assert formats.parse("a.md", f"---\nid: {name}\n---\nx".encode())[0].id == name


@pytest.mark.parametrize(
    ("name", "data", "code", "says"),
    [
        ("a.md", b"", "empty", "empty"),
        ("a.md", b"---\nid: a\n---\n\n", "empty", "no instruction"),
        ("a.md", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not_text", "binary"),
        ("a.md", b"x" * (2**20 + 1), "too_large", "1 MiB"),
        ("a.md", b"---\npriorty: P1\n---\nx", "unknown_field", "did you mean `priority`"),
        ("a.yml", b"colour: red\ninstruction: x", "unknown_field", "the valid ones are"),
        ("a.md", b"---\npriority: P9\n---\nx", "bad_field", "P0 (first) to P3"),
        ("a.md", b"---\npin: true\nPin: false\n---\nx", "bad_field", "given twice"),
        ("a.md", b"---\npin: true\npin: false\n---\nx", "bad_field", "given twice"),
        ("a.md", b"---\nid: ../x\n---\nx", "bad_field", "cannot be an id"),
        ("a.md", b"---\nrole: a; rm -rf\n---\nx", "bad_field", "one word"),
        ("a.md", b"---\nterminal: [T1, T2]\n---\nx", "bad_field", "one value"),
        ("a.md", b"---\npriority: P1\nFix it", "bad_front_matter", "no closing"),
        ("a.md", b"hold: true\n---\nFix it", "bad_front_matter", "no opening"),
        ("a.md", b"+++\nhold = yes\n+++\nx", "bad_syntax", "TOML"),
        ("a.yaml", b"instruction: x\n---\ninstruction: y", "bad_syntax", "as one list"),
        ("a.md", b"---\npriority = P1\n---\nx", "bad_front_matter", "lines like"),
        ("a.md", b"---\nid: a\npin: [true\n---\nx", "bad_syntax", "on line 4"),
        ("a.md", b"---\nid: &a x\nrole: *a\n---\nx", "bad_syntax", "aliases"),
        ("a.yaml", b"id: " + b"[" * 5000, "bad_syntax", "nested"),
        ("a.yaml", b"[" * 2**20, "bad_syntax", "nested"),
        ("a.yaml", b"- " * 2**19, "bad_syntax", "nested"),
        ("a.yaml", b"instruction: a\x1bb", "bad_syntax", "control characters"),
        ("a.md", b"Fix \x81\x8d it", "not_text", "save it as UTF-8"),
        ("a.json", b"[" * 100_000, "bad_syntax", "JSON"),
        ("a.md", b"---\ndepends_on: a\n---\nx", "unknown_field", "did you mean `after`"),
        ("a.md", b"---\nmodel: --dangerous\n---\nx", "bad_field", "not a model"),
        ("a.md", b"---\nchecks: pytest -q\n---\nx", "bad_field", "one word"),
        ("a.md", b"---\nafter: " + b"a," * 201 + b"\n---\nx", "bad_field", "more than 200"),
        (
            "a.json",
            b'{"instruction": "x", "metadata": ' + b"[" * 30 + b"]" * 30 + b"}",
            "bad_syntax",
            "nested",
        ),
        ("a.json", b'{"text": "x"}', "bad_field", "`instruction`"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_file_is_refused_with_its_reason(name, data, code, says):
    with pytest.raises(BadDispatch) as refusal:
        formats.parse(name, data)
    assert refusal.value.code == code
    assert says in str(refusal.value)


PIECES = st.sampled_from(
    [
        "---\n",
        "id: ",
        "pin",
        ": ",
        "\n",
        "[",
        "{",
        "}",
        '"',
        "\\u",
        "d800",
        "\\U9",
        "? ",
        "- ",
        "!!",
        "x",
        "\t",
        "instruction",
        "after: ",
        "metadata: ",
        "[[TARGET:A]]",
        "[[DONE]]",
        "Instruction:",
        "Role: ",
        "Priority: P1;",
        "```",
        "#",
    ]
)


@given(
    st.sampled_from(["a.md", "a.json", "a.yaml"]),
    st.binary() | st.lists(PIECES).map(lambda parts: "".join(parts).encode()),
)
def test_any_bytes_are_a_storable_dispatch_or_a_clear_refusal(name, data):
    with contextlib.suppress(BadDispatch):
        assert all(draft.instruction.encode().strip() for draft in formats.parse(name, data))


@given(
    st.text(st.characters(exclude_categories=["Cs", "Cc"]) | st.sampled_from("\n-:"), min_size=1).map(
        lambda text: f"x{text}x"
    ),
    st.text(),
)
def test_what_add_writes_reads_back_the_same(instruction, stem):
    draft = Draft(instruction=instruction, id=fields.id_from(stem), fields=EXPECTED.fields)
    assert formats.parse("a.md", formats.render(draft).encode()) == [draft]


@pytest.mark.parametrize("character", "\x01\x7f\x80\x85\x9f\u2028\u2029\ufeff\ufffe\uffff", ids=ascii)
def test_a_field_with_a_character_that_yaml_dislikes_reads_back_the_same(character):
    draft = Draft(instruction="x", id="a", fields={"metadata": {"note": f"a {character} b"}})
    assert formats.parse("a.md", formats.render(draft).encode()) == [draft]


KEYS = st.sampled_from([*fields.KNOWN, "instruction", "dispatch_format", "content", "instructions", "track"])
DOCUMENTS = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.sampled_from(["A", "T1", "P0"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=8,
)
V7 = st.fixed_dictionaries(
    {
        "dispatch_format": st.just("json"),
        "metadata": st.dictionaries(KEYS, DOCUMENTS, max_size=2).map(lambda more: {"track": "A"} | more),
        "content": st.fixed_dictionaries({"instructions": DOCUMENTS, "title": DOCUMENTS}),
    }
)


@given(st.dictionaries(KEYS, DOCUMENTS, max_size=2).map(lambda more: {"instruction": "x"} | more) | V7)
def test_any_document_is_refused_or_survives_being_queued_by_add(document):
    try:
        drafts = formats.parse("a.json", json.dumps(document).encode())
    except BadDispatch:
        return
    for draft in drafts:
        [again] = formats.parse("a.md", formats.render(draft).encode())
        assert (again.id, again.fields.keys()) == (draft.id, draft.fields.keys())

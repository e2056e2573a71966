"""Headings as models vary them."""

import pytest

from vnxd.prompts import sections

TEXTS = dict(zip(sections.REQUIRED, ("Half done.", "Parser.", "Tests.", "a.py", "Write tests."), strict=True))


def handover(form="## {}", titles=sections.REQUIRED, **texts):
    bodies = TEXTS | {name.replace("_", " "): text for name, text in texts.items()}
    return "\n".join(
        f"{form.format(title)}\n{text}" for title, text in zip(titles, bodies.values(), strict=True)
    )


@pytest.mark.parametrize(
    "form",
    [
        "## {}",
        "##{}",
        "### 1. {} ###",
        "{}\n---",
        "{}:",
        "__{}__",
        "## _{}_",
        "1. **{}:**",
        "## 📌 {}",
        "- **{}**",
    ],
)
@pytest.mark.parametrize(
    "titles",
    [
        ("Status", "Completed Work This Session", "Remaining Tasks", "Files Modified", "Next Steps"),
        ("Current status", "Work completed", "Remaining work", "Modified files", "Next step"),
        ("STATUS", "What was done", "TODO", "Files changed", "Immediate next steps"),
    ],
)
def test_each_text_is_found_under_its_own_heading(form, titles):
    assert sections.split("# Handover\n" + handover(form, titles)) == TEXTS


@pytest.mark.parametrize("form", ["## {}", "**{}**"])
@pytest.mark.parametrize(
    "inner",
    [
        "### Parser\n**Status**: done\n### Cache\nKeys are hashed with the salt.",
        "### Parser\nStatus: done\n- **Files modified:** b.py\n**Next steps** are below.",
        "~~~\n## Next Steps\n~~~\n````\n```\n## Status\n```\n````\nEnd.",
    ],
)
def test_no_heading_inside_a_section_takes_its_text_away(form, inner):
    assert sections.split(handover(form, Completed_Work=inner)) == TEXTS | {"Completed Work": inner}


def test_a_subsection_with_a_sections_name_stays_where_it_is():
    inner = "### Cache\n#### Status\nDone.\n### Known Issues\nSlow."
    assert sections.split(handover(Completed_Work=inner)) == TEXTS | {"Completed Work": inner}


def test_a_section_that_is_only_given_inside_or_with_another_is_accepted():
    nested = sections.split(handover().replace("## Next Steps", "### Next Steps"))
    assert nested["Next Steps"] == "Write tests."
    assert nested["Files Modified"].endswith("Write tests.")
    joined = handover().replace("## Remaining Tasks\nTests.\n", "").replace("Next", "Remaining Tasks / Next")
    assert sections.missing(joined) == ()


@pytest.mark.parametrize(
    "status", ["**Status:** Half done.", "# Status\nHalf done.", "## Status: Half done."]
)
def test_the_status_may_be_of_another_rank(status):
    text = handover().replace("## Status\nHalf done.", status)
    assert sections.split(text) == sections.split(text.replace("\n", "\r\n")) == TEXTS

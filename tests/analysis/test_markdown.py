from hypothesis import given
from hypothesis import strategies as st

from analysis.markdown import code, fenced, link
from tests.bot.helpers import as_html, as_read, outside_code

PIECES = [
    "`",
    "```",
    "~~~",
    "\n",
    "\r",
    "\u2028",
    " ",
    "\t",
    "\\",
    "]",
    "](x)",
    "@all",
    "#1",
    "<b>",
    "*a*",
    "\0",
]
hostile = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=12).map("".join)


@given(hostile)
def test_no_text_leaves_its_code_span(text):
    written = link(code(text), "https://example.com/") + f" {code(text)} end"
    assert outside_code(written) == '<p><a href="https://example.com/"></a>  end</p>\n'


@given(st.lists(hostile, max_size=4))
def test_no_text_leaves_its_fence(lines):
    assert outside_code(f"{fenced(lines)}\n\nend") == "<pre></pre>\n<p>end</p>\n"


def test_code_reads_as_it_was_written():
    assert as_read(code("`a` | <b> \\ &amp;")) == "`a` | <b> \\ &amp;"


def test_an_address_stays_inside_its_link():
    assert as_html(link("a", "https://example.com/x) @all <b>")).count("<") == 4
    assert link("a", "javascript:alert(1)") == "a"

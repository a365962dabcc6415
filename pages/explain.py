"""The Explain page: which rows, which table and which run made a figure differ from the usual."""

from sqlkit.ui import layout
from sqlkit.ui.explain import answer, form, link

layout.header("Explain", "Why is this number off?")
if question := form.choose():
    answer.show(link.explain(question))

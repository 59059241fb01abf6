"""Reading a page from the test client as a visitor would."""

import csv
import html
import io
import json
import re

from django.utils.html import strip_tags

_FIGURE = re.compile(r'<script type="application/json">(.*?)</script>', re.DOTALL)


def _part(response, pattern):
    assert response.status_code == 200
    found = re.search(pattern, response.text, re.DOTALL)
    assert found, f"the page has no {pattern}"
    return found[0]


def _text(markup):
    spaced = re.sub(r"<(td|th|small|li|p)\b", r" \g<0>", _FIGURE.sub("", markup))
    return " ".join(html.unescape(strip_tags(spaced)).split())


def _section(response, name):
    return _part(response, rf'<section id="{name}".*?</section>' if name else r"<main.*</main>")


def text_of(response, section=""):
    return _text(_section(response, section))


def headline_of(response):
    return _text(_part(response, r"<h1.*?</h1>"))


def rows_of(response, section):
    """The text of each row of a section's tables, without their headings."""
    bodies = "".join(re.findall(r"<tbody>.*?</tbody>", _section(response, section), re.DOTALL))
    return [_text(row) for row in re.findall(r"<tr.*?</tr>", bodies, re.DOTALL)]


def figures_of(response, section=""):
    return [json.loads(figure) for figure in _FIGURE.findall(_section(response, section))]


def link_of(response, text, section=""):
    return html.unescape(
        re.search(rf'href="([^"]*)"[^>]*>{re.escape(text)}<', _section(response, section))[1]
    )


def csv_rows(response):
    assert response.status_code == 200, response.text
    return list(csv.DictReader(io.StringIO(response.getvalue().decode("utf-8-sig"))))

"""Reads a page as a person would: by its words."""

import json

import lxml.html

SHOP = "/r/acme/shop"


def words(element):
    return " ".join(" ".join(element.itertext()).split())


class Page:
    def __init__(self, response, status=200):
        assert response.status_code == status
        self.html = response.text
        self.root = lxml.html.fromstring(response.text)
        scripts = self.root.xpath("//script[@type='application/json']")
        self.charts = {script.get("id").removeprefix("chart-"): json.loads(script.text) for script in scripts}
        for script in scripts:
            script.drop_tree()
        self.text = words(self.root)

    def all(self, css_class):
        return [words(element) for element in self.root.find_class(css_class)]

    def card(self, heading):
        [found] = self.root.xpath("//section[header//h2[normalize-space()=$heading]]", heading=heading)
        return found

    def stat(self, label):
        [found] = [text for text in self.all("stat") if text.startswith(label)]
        return found.removeprefix(label).strip()

    def link(self, text):
        return self.root.xpath("//a[contains(normalize-space(), $text)]/@href", text=text)[0]

    @property
    def rows(self):
        return [words(row) for row in self.root.xpath("//tbody/tr")]

    @property
    def names(self):
        return [words(name) for name in self.root.xpath("//tbody/tr/th//a[contains(@class, 'name')]")]

"""Reads a report back."""

import csv
from xml.etree import ElementTree

from bs4 import BeautifulSoup

MARKUP, FORMULA = "<img src=x onerror=alert(1)>", "=1+1"


def page(folder):
    return BeautifulSoup((folder / "report.html").read_text(encoding="utf-8"), "html.parser")


def summary(folder):
    return " ".join(page(folder).find(id="summary").get_text(" ").split())


def rows(file):
    with file.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def table(folder, name):
    return rows(folder / "report-tables" / f"{name}.csv")


def drawn_text(folder, figure):
    return " ".join(ElementTree.parse(folder / "report-figures" / f"{figure}.svg").getroot().itertext())

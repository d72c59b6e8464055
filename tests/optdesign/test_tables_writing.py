"""Outputs are whole or absent, never replace an input, and keep text as text."""

import csv
import os
from decimal import Decimal
from html.parser import HTMLParser

import openpyxl
import pytest

import optdesign as od
from optdesign import tables

LABELS = ["=1+1", "@SUM(A1)", "-80C", "'=x", "+", "NA", "None", 'a,"b";c', "é\nρ", "#N/A", "# 1"]


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx"])
@pytest.mark.parametrize("decimal", [".", ","])
def test_labels_and_numbers_read_back(tmp_path, suffix, decimal):
    numbers = [-0.125 * k for k in range(len(LABELS) - 1)] + [Decimal("1.10")]
    path = tmp_path / f"out{suffix}"
    tables.write_table(path, {"=name": LABELS, "weight": numbers}, decimal=decimal)
    table = tables.read_table(path)
    assert table.text("=name") == LABELS
    assert table.floats("weight").tolist() == [float(number) for number in numbers]


def test_no_cell_is_a_spreadsheet_formula(tmp_path):
    columns = {"=name": ["=1+1", "+A1", "-A1", "@A1", "\t=1", "#N/A"], "x": [-1] * 6}
    tables.write_table(tmp_path / "out.csv", columns)
    with open(tmp_path / "out.csv", newline="") as stream:
        rows = list(csv.reader(stream))
    assert [row[0][0] for row in rows] == [*"''''''#"]
    assert rows[1][1] == "-1"
    tables.write_table(tmp_path / "out.xlsx", columns)
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert {cell.data_type for cell in sheet["A"]} == {"s"}
    assert (sheet["A2"].value, sheet["B2"].value) == ("=1+1", -1)


def test_markup_in_a_label_stays_text(tmp_path):
    label = r"<b>5%</b> & \input{x}_|"
    for suffix in ("html", "tex", "md"):
        tables.write_table(tmp_path / f"out.{suffix}", {"name": [label]})
    texts, parser = [], HTMLParser()
    parser.handle_data = texts.append
    parser.feed((tmp_path / "out.html").read_text())
    assert label in texts
    assert (
        r"\textless{}b\textgreater{}5\%\textless{}/b\textgreater{} \& "
        r"\textbackslash{}input\{x\}\_\textbar{} \\"
    ) in (tmp_path / "out.tex").read_text()
    assert r"| \<b\>5%\</b\> \& \\input\{x\}\_\| |" in (tmp_path / "out.md").read_text()


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), tables.atomic(path) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert (path.read_text(), os.listdir(tmp_path)) == ("old", ["out.csv"])


@pytest.mark.parametrize("link", [None, os.link, os.symlink])
def test_an_input_is_not_replaced_under_any_name(tmp_path, link):
    source = tmp_path / "arms.csv"
    source.write_text("mine")
    target = tmp_path / "." / ("arms.csv" if link is None else "other.csv")
    if link is not None:
        link(source, target)
    with pytest.raises(od.InputError, match="also an input"):
        tables.write_table(target, {"x": [1]}, inputs=[source])
    assert source.read_text() == "mine"


def test_a_replaced_file_keeps_its_permissions(tmp_path):
    path = tmp_path / "out.csv"
    path.touch(mode=0o600)
    tables.write_table(path, {"x": [1]})
    assert (path.stat().st_mode & 0o777, path.read_text()) == (0o600, "x\n1\n")


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="needs /dev/fd")
def test_a_stream_that_leads_to_a_file_is_not_replaced(tmp_path):
    with open(tmp_path / "log.csv", "a") as log, pytest.raises(od.InputError, match="ordinary"):
        tables.write_table(f"/dev/fd/{log.fileno()}", {"x": [1]})


@pytest.mark.parametrize(
    ("name", "cause"), [("no/out.csv", "no folder"), ("out.npy", "must end in"), ("", "ordinary")]
)
def test_a_path_that_cannot_hold_a_table_is_refused(tmp_path, name, cause):
    with pytest.raises(od.InputError, match=cause):
        tables.write_table(tmp_path / name, {"x": [1]})

import io
import re
from contextlib import redirect_stdout

import pytest
from rich.cells import cell_len

from evaltrail.cli.printing import print_json_list
from evaltrail.cli.tables import print_table

LONG = "a long question " * 20


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture(autouse=True)
def _eighty_columns(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("TERM", "xterm")


def on_terminal(*args, **settings):
    with redirect_stdout(Terminal()) as out:
        print_table(*args, **settings)
    return re.sub(r"\x1b\[[\d;]*m", "", out.getvalue()).splitlines()


def test_in_a_pipe_a_row_is_one_plain_line_with_nothing_cut(capsys):
    print_table(["Name", "N", "Text"], [["a", "7", LONG + "\nend"], ["bb", "12", ""]], right=[1])
    assert capsys.readouterr().out.splitlines() == ["Name   N  Text", f"a      7  {LONG}↵end", "bb    12"]


def test_on_a_terminal_the_widest_columns_give_way():
    lines = on_terminal(["Name", "Text", "中文"], [["refund window", LONG, "字" * 90]])
    assert max(map(cell_len, lines)) <= 80
    assert lines[1].startswith("refund window  a long")
    assert lines[1].count("…") == 2


def test_a_wrapped_cell_loses_no_word():
    lines = on_terminal(["", ""], [["why", LONG]], wrap=True)
    assert max(map(cell_len, lines)) <= 80
    assert " ".join(lines).split() == ["why", *LONG.split()]


def test_columns_that_have_no_room_are_named(capsys):
    lines = on_terminal([f"column{i}" for i in range(12)], [[LONG] * 12])
    assert max(map(cell_len, lines)) <= 80
    assert "No room for: column8, column9, column10, column11." in capsys.readouterr().err


def test_an_error_midway_leaves_no_half_of_a_json_array(capsys):
    with pytest.raises(ZeroDivisionError):
        print_json_list(1 / n for n in (1, 0))
    assert capsys.readouterr().out == ""

"""Our SQL must run on SQLite 3.31. `make test-old-sqlite` runs part of it there, and this reads all of it."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
NEWER = re.compile(
    r"""\b(iif|if|unixepoch|timediff|format|concat|concat_ws|string_agg|octet_length|unhex|substring|jsonb\w*)\(
    | \b(sqrt|pow|power|floor|ceil|ceiling|ln|log|log2|log10|exp|sign|trunc|mod)\(
    | ->> | \s->\s+' | \breturning\b | \bmaterialized\b | \bdrop\s+column\b | \)\s*strict\b | \bon\s+conflict\s+do\b
    | \bsqlite_schema\b | table_list\b | \b(right|full)\s+(outer\s+)?join\b | \bis\s+(not\s+)?distinct\s+from\b
    | \bupdate\s+\w+\s+set\b[^()]*\bfrom\b""",
    re.VERBOSE,
)


def texts(file):
    """Yield the file's string literals, other than its docstrings."""
    nodes = list(ast.walk(ast.parse(file.read_bytes())))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    constants = (node.value for node in nodes if isinstance(node, ast.Constant) and node not in docstrings)
    return (text for text in constants if isinstance(text, str))


def test_no_sql_uses_what_came_after_sqlite_3_31():
    files = [*(ROOT / "eventstore").rglob("*.py"), ROOT / "engine/export/outputs/sqlite.py"]
    assert not [(file.name, found[0]) for file in files for text in texts(file) if (found := NEWER.search(text))]

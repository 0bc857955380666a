import random

from evaltrail.domain.spans.tree import SpanTree, tree_of
from evaltrail.presentation.span_lines import outline


def span(id, parent=None, start=0, duration=1, **more):
    known = {"id": id, "parent": parent, "name": id, "start": start, "duration": duration}
    return known | {"error": None, "attributes": {}, "events": []} | more


def shape(*spans):
    return [(node.span["name"], node.depth) for node in SpanTree(spans).nodes]


def lines(spans, most=50, width=60):
    return [line.plain for line in outline(SpanTree(spans), most, width)]


def test_children_follow_their_parent_by_start_even_if_their_clock_is_early():
    spans = span("late", "a", 2), span("a", None, 1), span("orphan", "gone", 1.5), span("skewed", "a", -5)
    assert shape(*spans) == [("a", 0), ("skewed", 1), ("late", 1), ("orphan", 0)]


def test_a_cycle_is_opened_at_its_earliest_span():
    spans = span("tail", "b", 0), span("a", "b", 1), span("b", "a", 2), span("self", "self", 3)
    assert shape(*spans) == [("a", 0), ("b", 1), ("tail", 2), ("self", 0)]


def test_of_spans_with_one_id_a_child_belongs_to_the_last_that_started_before_it():
    spans = span("a", name="first"), span("x", "a", 1), span("a", None, 2, name="second"), span("y", "a", 3)
    assert shape(*spans) == [("first", 0), ("x", 1), ("second", 0), ("y", 1)]


def test_any_spans_each_show_once_and_within_the_width():
    for seed in range(100):
        rng = random.Random(seed)
        spans = [
            span(*rng.choices("abcdefgh", k=2), *rng.choices([0, 0, -3, 0.5, 1e9], k=2), name="名" * rng.randrange(50))
            for _ in range(rng.randint(1, 20))
        ]
        tree, width = SpanTree(spans), rng.randint(30, 100)
        assert sorted(node.place for node in tree.nodes) == list(range(len(spans)))
        assert all(0 <= tree.extent(node)[0] <= tree.extent(node)[1] <= 1 for node in tree.nodes)
        assert all(line.cell_len <= width and "━" in line.plain for line in outline(tree, 20, width))


def test_a_failure_a_thousand_levels_down_is_in_a_short_outline():
    spans = [span(f"s{at}", f"s{at - 1}", at, 1000 - at, error="up") for at in range(999)]
    shown = lines([*spans, span("last", "s998", 999, error="the cause")], most=4)
    assert [line.split()[-1] for line in shown[-2:]] == ["cause", "spans"]
    assert "level 1,000 ✗ last" in shown[3]
    assert shown[-1] == "… 996 more spans"


def test_an_outline_has_times_a_timeline_and_names_as_text():
    spans = span("[/]\x1b[1m", duration=2), span("open", "[/]\x1b[1m", 1, unfinished=True), span("", None, 2, 0)
    assert lines(spans, width=32) == [
        "[/]\\x1b[1m   2.0 s  ━━━━━━━━━━━━",
        "└ open      ≥1.0 s        ╍╍╍╍╍╍",
        "(no name)    <1 ms             ━",
    ]


def test_another_value_named_spans_has_no_tree():
    assert [tree_of({"spans": value}) for value in ([], "text", [[0, 4]], [{"id": "a"}])] == [None] * 4

from dataclasses import replace
from functools import reduce

from hypothesis import given
from hypothesis import strategies as st

from evaltrail.domain.events.evolve import changes, evolve
from evaltrail.domain.suite.merge import Clash, Merge
from evaltrail.domain.suite.model import Column, Gate, Suite, Target
from evaltrail.domain.text.jsontext import same


def suite(columns="ab", **options):
    target = Target("t", "bot", "chat", options)
    return Suite("s", "s", columns=tuple(Column(id, id) for id in columns), targets=(target,))


def merged(base, ours, theirs):
    merge = Merge()
    return Suite.from_settings("s", merge.suite(base.settings(), ours.settings(), theirs.settings())), merge


def test_changes_to_different_options_both_stay():
    result, merge = merged(suite(a=1, b=1, c=1), suite(a=2, b=1, c=1), suite(a=1, b=2))
    assert result == suite(a=2, b=2)
    assert (merge.clashes, merge.kept) == ([], [("targets", "t", "options", "a")])


def test_two_changes_to_one_option_clash_and_theirs_wins():
    result, merge = merged(suite(a={"x": 1}), suite(a={"x": 2}), suite(a={"x": 1, "y": 1}))
    assert result == suite(a={"x": 1, "y": 1})
    assert merge.clashes == [Clash(("targets", "t", "options", "a"), {"x": 2}, {"x": 1, "y": 1})]


def test_the_same_change_on_both_sides_is_no_clash():
    assert merged(suite(a=1), suite(a=2), suite(a=2)) == (suite(a=2), Merge())


def test_a_removal_clashes_with_an_edit():
    without = suite().without_part("t")
    assert [clash.place for clash in merged(suite(), without, suite(a=1))[1].clashes] == [("targets", "t")]
    assert [clash.theirs for clash in merged(suite(), suite(a=1), without)[1].clashes] == [None]


def test_an_option_set_to_null_is_not_lost():
    assert merged(suite(), suite(a=1), suite(b=None))[0] == suite(a=1, b=None)


def test_a_reordering_and_a_newcomer_both_stay():
    assert merged(suite("abc"), suite("abxc"), suite("cab"))[0] == suite("cabx")
    assert merged(suite("abc"), suite("cba"), suite("xab"))[0] == suite("xba")


def test_a_cases_values_merge_one_by_one():
    def case(name="k", **values):
        return {"name": name, "values": values, "must_pass": False}

    merge = Merge()
    assert merge.case("id", case(a=1, b=1), case("mine", a=1), case(a=True, b=1)) == case("mine", a=True)
    assert merge.clashes == []


SUITES = st.builds(
    lambda columns, options, rate: replace(suite(columns, **options), gate=Gate(rate)),
    st.lists(st.sampled_from("abcd"), unique=True),
    st.dictionaries(st.sampled_from("xyz"), st.sampled_from([None, 1, True, "a", {"k": None}])),
    st.sampled_from([None, 0.5]),
)


@given(SUITES, SUITES)
def test_where_one_side_stood_still_the_other_is_the_result(base, changed):
    for ours, theirs in ((base, changed), (changed, base)):
        result, merge = merged(base, ours, theirs)
        assert same(result.settings(), changed.settings())
        assert merge.clashes == []


@given(SUITES, SUITES)
def test_the_changes_between_two_states_lead_from_one_to_the_other(before, after):
    assert same(reduce(evolve, changes(before, after), before).settings(), after.settings())

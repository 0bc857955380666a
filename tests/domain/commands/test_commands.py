from dataclasses import replace
from functools import reduce

import pytest

from evaltrail.domain.commands import case_commands
from evaltrail.domain.commands.case_commands import CaseState, RemoveCase, SaveCase
from evaltrail.domain.commands.suite_commands import (
    ArchiveSuite,
    ConfigurePart,
    MovePart,
    RemovePart,
    RenameSuite,
    ReplaceSuite,
    SetGate,
    decide,
)
from evaltrail.domain.errors import Refused
from evaltrail.domain.events import suites as events
from evaltrail.domain.events.cases import CaseAdded, CaseEdited, CaseRemoved
from evaltrail.domain.events.evolve import changes, evolve
from evaltrail.domain.history.edit_summary import summarize_edit
from evaltrail.domain.suite.model import Case, Column, Connection, Evaluator, Gate, Source, Suite, Target, settings_of

QUESTION, WORDS = Column("c1", "question"), Column("c2", "words", "integer")
LOCAL = Connection("n1", "local")
BOT = Target("t1", "bot", "chat", {"connection": "local", "model": "small", "prompt": "{@c1}"})
OLD = Target("t2", "old", "chat", {"model": "small", "prompt": "Hello"})
SAME = Evaluator("e1", "same", "string_match", {"expected": "yes"}, targets=["t1", "t2"])
FULL = Suite("s", "support", False, (QUESTION, WORDS), (), (LOCAL,), (BOT, OLD), (SAME,))
REFUND = Case("k1", "s", "refund", {"c2": "20"})


class given:
    """The suite above, then these events."""

    def __init__(self, *history):
        self.suite = reduce(evolve, history, FULL)

    def when(self, command, case=None, **state):
        if isinstance(command, SaveCase | RemoveCase):
            self.decide = lambda: case_commands.decide(CaseState(self.suite, case, **state), command)
        else:
            self.decide = lambda: decide(self.suite, command)
        return self

    def then(self, *expected):
        assert self.decide() == list(expected)

    def refused(self, words):
        with pytest.raises(Refused, match=words):
            self.decide()


def configured(event, part, **changed):
    return event("s", part.id, settings_of(replace(part, **changed)))


def test_a_new_suites_events_fold_back_into_it():
    suite = replace(FULL, gate=Gate(0.9), output={"path": "out.csv"}, base=FULL.settings())
    assert reduce(evolve, decide(None, ReplaceSuite(suite)), None) == suite


@pytest.mark.parametrize(
    "command",
    [RenameSuite("support"), ArchiveSuite(False), ConfigurePart(BOT), MovePart(WORDS, 2), SetGate(Gate())],
)
def test_a_command_that_changes_nothing_has_no_events(command):
    given().when(command).then()


@pytest.mark.parametrize(
    ("name", "words"), [(" ", "needs a name"), ("x" * 201, "longer"), ("a.json", "for a file"), ("a\0b", "null")]
)
def test_a_suite_needs_a_name_that_commands_can_use(name, words):
    given().when(RenameSuite(name)).refused(words)


def test_an_archived_suite_can_only_be_renamed_or_restored():
    archived = given(events.SuiteArchived("s"))
    archived.when(RemovePart("c2")).refused("archived")
    archived.when(SaveCase(REFUND)).refused("archived")
    archived.when(RenameSuite("past")).then(events.SuiteRenamed("s", "past"))
    archived.when(ArchiveSuite(False)).then(events.SuiteRestored("s"))


def test_a_parts_name_is_unique_within_its_section():
    given().when(ConfigurePart(Column("c3", "words"))).refused("already exists")
    given().when(ConfigurePart(Column("c3", "bot"))).then(events.ColumnAdded("s", "c3", "bot", "string"))


def test_a_rename_a_retype_and_a_move_are_one_event_each():
    given().when(ConfigurePart(replace(QUESTION, name="q"))).then(events.ColumnRenamed("s", "c1", "q"))
    given().when(ConfigurePart(replace(WORDS, type="float"))).then(events.ColumnRetyped("s", "c2", "float"))
    given().when(MovePart(WORDS, 1)).then(events.SectionReordered("s", "columns", ["c2", "c1"]))
    given().when(MovePart(WORDS, 3)).refused("Choose 1 to 2")


def test_a_renamed_column_remembers_what_a_source_calls_it():
    source = configured(events.SourceConfigured, Source("o1", "tickets", {"path": "tickets.csv"}))
    given(source).when(ConfigurePart(replace(QUESTION, name="q"))).then(
        events.ColumnRenamed("s", "c1", "q", "question")
    )


def test_a_part_in_use_cannot_be_removed():
    given().when(RemovePart("n1")).refused("connection 'local' is used by target 'bot'")
    given().when(RemovePart("c1")).refused("column 'question' is used by target 'bot'")
    given(configured(events.EvaluatorConfigured, SAME, targets=["t2"])).when(RemovePart("t2")).refused("'same'")
    given(events.GateSet("s", {"e1.match": {"at_least": 1}})).when(RemovePart("e1")).refused("evaluator 'same'")


def test_a_removed_target_leaves_the_evaluators_that_have_others():
    narrowed = configured(events.EvaluatorConfigured, SAME, targets=["t1"])
    given().when(RemovePart("t2")).then(events.TargetRemoved("s", "t2"), narrowed)


def test_a_renamed_connection_takes_its_users_along():
    given().when(ConfigurePart(replace(LOCAL, name="near"))).then(
        configured(events.ConnectionConfigured, LOCAL, name="near"),
        configured(events.TargetConfigured, BOT, options=BOT.options | {"connection": "near"}),
    )


@pytest.mark.parametrize(
    ("options", "per_target"),
    [({"function": "checks.py:polite"}, {}), ({}, {"t1": {"options": {"function": "checks.py:polite"}}})],
)
def test_a_functions_argument_named_connection_is_not_a_connection_whatever_the_kind(options, per_target):
    settings = {"kind": "uninstalled", "options": options | {"connection": "local"}, "per_target": per_target}
    given(configured(events.EvaluatorConfigured, SAME, **settings)).when(
        ConfigurePart(replace(LOCAL, name="near"))
    ).then(
        configured(events.ConnectionConfigured, LOCAL, name="near"),
        configured(events.TargetConfigured, BOT, options=BOT.options | {"connection": "near"}),
    )


def test_a_part_that_no_longer_validates_blocks_no_other_edit():
    retired = configured(events.EvaluatorConfigured, SAME, kind="retired")
    given(retired).when(RenameSuite("help")).then(events.SuiteRenamed("s", "help"))


@pytest.mark.parametrize(
    ("gate", "words"),
    [
        (Gate(95), "write 0.95"),
        (Gate(None, {"e1.mtach": {"at_least": 1}}), "Did you mean 'same.match'"),
        (Gate(None, {"e1.match": "maximize"}), "needs a threshold"),
    ],
)
def test_a_gate_that_could_not_be_judged_is_refused(gate, words):
    given().when(SetGate(gate)).refused(words)


def test_true_and_one_are_different_settings():
    first, second = (FULL.with_part(replace(OLD, options={"params": value})) for value in (1, True))
    assert len(list(changes(first, second))) == 1


def test_a_case_is_added_edited_and_removed():
    given().when(SaveCase(REFUND)).then(CaseAdded("k1", "s", "refund", {"c2": "20"}))
    given().when(SaveCase(REFUND), REFUND).then()
    given().when(SaveCase(replace(REFUND, must_pass=True)), REFUND).then(
        CaseEdited("k1", "s", "refund", {"c2": "20"}, True)
    )
    given().when(RemoveCase(), REFUND).then(CaseRemoved("k1", "s"))
    given().when(RemoveCase()).then()


def test_a_case_needs_a_free_name_and_values_that_fit():
    given().when(SaveCase(REFUND), name_taken=True).refused("already exists")
    given().when(SaveCase(replace(REFUND, values={"c2": "many"}))).refused("column 'words'")


def test_only_a_sync_changes_a_case_from_a_source():
    synced = replace(REFUND, source="o1", key="7")
    given().when(SaveCase(replace(synced, name="mine")), synced).refused("read-only")
    given().when(RemoveCase(), synced).refused("read-only")
    given().when(RemoveCase(syncing=True), synced).then(CaseRemoved("k1", "s"))


def test_an_edit_is_told_in_a_few_words():
    after = replace(FULL.with_part(replace(OLD, name="older")).without_part("c2"), gate=Gate(0.5))
    told = "removed column words, renamed target old to older, changed the gate, added 2 cases, removed 1 case"
    assert summarize_edit(FULL, after, 2, 0, 1) == told
    wide = FULL.with_parts("columns", [*FULL.columns, *(Column(name, name) for name in "abcd")])
    assert summarize_edit(FULL, wide, 0, 0, 0) == "added 4 columns"

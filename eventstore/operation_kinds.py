"""Names for the kinds of operation that get special handling. They are stored in the log, so they never change.

An operation's kind is the command that made it. Any kind that is not named here is only displayed.
"""

APPLY = "apply"
CASE_IMPORT = "case import"
SOURCE_ADD = "source add"
SOURCE_EDIT = "source edit"
SOURCE_SYNC = "source sync"
SUITE_DETACH = "suite detach"
SUITE_SAVE = "suite save"
UNDO = "undo"
REDO = "redo"
REDACT = "redact"
REDACT_TEXT = "redact-text"
RUN_PRUNE = "run prune"
RUN_STOP = "run stop"
RUN_RESUME = "run resume"
RUN_DELETE = "run delete"
RUN_OUTPUT = "run output"
RUN_PREFER = "run prefer"
VOTE = "vote"
REVIEW_SAMPLE = "review sample"
REVIEW_LABEL = "review label"
REVIEW_UNLABEL = "review unlabel"
REVIEW_IMPORT = "review import"

FILE_READING = (APPLY, SOURCE_ADD, SOURCE_EDIT, SOURCE_SYNC, CASE_IMPORT)
LABELLING = (REVIEW_LABEL, REVIEW_UNLABEL, REVIEW_IMPORT)

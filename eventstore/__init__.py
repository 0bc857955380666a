"""The event log, its projections and the queries over them. All SQL that touches the log is in this package."""

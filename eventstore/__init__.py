"""The log, its projections and the queries over them. All SQL on the log is here."""

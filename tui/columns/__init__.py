"""The page that edits a suite's typed columns."""

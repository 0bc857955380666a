"""The Runs tab, a run's own screen, and the forms that start, resume, rescore, import and delete runs."""

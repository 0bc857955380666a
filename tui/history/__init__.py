"""The History tab, and the commands that verify, rebuild and back up the log."""

"""A project's folder and log, the specs that users write, and access to files, git and databases."""

"""A run in one file, to carry to another project. docs/log-format.md specifies it."""

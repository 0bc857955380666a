"""Validates and imports bundles, which carry one run to another project. docs/log-format.md specifies them."""

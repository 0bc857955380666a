"""Writes runs out as reports, as rows of a suite's output, and as bundles that another project can import."""

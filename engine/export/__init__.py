"""Writes runs out: `reports/` has the formats of `run export`, `outputs/` a suite's output, `bundles/` importing."""

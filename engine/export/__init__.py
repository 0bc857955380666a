"""Exports runs (`reports/`), appends them to a suite's output (`outputs/`), and imports bundles (`bundles/`)."""

"""Read-only pages that show a suite as it was earlier."""

"""Text handling that everything else shares: JSON, control characters, plurals and word diffs."""

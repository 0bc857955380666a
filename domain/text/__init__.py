"""Text handling that everything else shares: JSON, control characters, secrets, plurals and word diffs."""

"""Target kinds: the things under test."""

"""Reads promptfoo's tests as cases with checks, for sources and for `evaltrail convert`."""

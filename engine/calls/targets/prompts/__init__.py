"""Makes the prompt of a target of any kind, and fills in its other templates."""

"""The event types that the log can hold. They are a stored format: see docs/log-format.md before changing one."""

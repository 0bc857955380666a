"""Everything that the log can hold. These shapes are a stored format: see docs/log-format.md before changing one."""

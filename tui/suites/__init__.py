"""The list of suites, and the screen of one."""

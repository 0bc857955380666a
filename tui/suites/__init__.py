"""The first screen, which lists the suites, and the screen of one suite."""

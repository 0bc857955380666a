"""The public Python API: `Workspace`, and a module for each of its attributes, such as `suites` and `runs`."""

"""`evaltrail run` and its subcommands."""

# The headings of the help page, each with its commands as name: (module, function).
# Only the module of the command that is called is imported.
SECTIONS = {
    "Start and stop": {
        "start": ("run.launch", "start"),
        "resume": ("run.launch", "resume"),
        "rescore": ("run.launch", "rescore"),
        "stop": ("run.commands", "stop"),
    },
    "Read the results": {
        "list": ("run.listing", "list_runs"),
        "show": ("run.show", "show"),
        "results": ("run.results", "results"),
        "matrix": ("run.matrix", "matrix"),
    },
    "Compare": {
        "compare": ("run.compare", "compare"),
        "explain": ("run.explain", "explain"),
        "prefer": ("run.prefer", "prefer"),
        "trend": ("run.trend", "trend"),
    },
    "Share": {
        "export": ("run.commands", "export"),
        "import": ("run.commands", "import_"),
        "output": ("run.commands", "output"),
    },
    "Clean up": {
        "delete": ("run.commands", "delete"),
        "prune": ("erasure", "prune"),
    },
}

"""`evaltrail run` and its subcommands."""

# name: (module, function), in the order of the help page. Only the module of the one that is called is imported.
COMMANDS = {
    "start": ("run.launch", "start"),
    "list": ("run.listing", "list_runs"),
    "show": ("run.show", "show"),
    "results": ("run.results", "results"),
    "matrix": ("run.matrix", "matrix"),
    "resume": ("run.launch", "resume"),
    "rescore": ("run.launch", "rescore"),
    "compare": ("run.compare", "compare"),
    "explain": ("run.explain", "explain"),
    "prefer": ("run.prefer", "prefer"),
    "trend": ("run.trend", "trend"),
    "export": ("run.commands", "export"),
    "prune": ("erasure", "prune"),
    "import": ("run.commands", "import_"),
    "output": ("run.commands", "output"),
    "stop": ("run.commands", "stop"),
    "delete": ("run.commands", "delete"),
}

"""The command line. Each command group has a module that parses arguments, calls the engine and prints."""

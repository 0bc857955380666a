"""Builds and compares code fingerprints: a hash of whole files, plus an optional hash of just the definitions used."""


def join_digests(files: str, definitions: str | None) -> str:
    return f"{files}.{definitions}" if definitions else files


def same_code(first: str, second: str) -> bool:
    """True if two code fingerprints have the same hash of whole files, or the same hash of the definitions used."""
    first_files, _, first_definitions = first.partition(".")
    second_files, _, second_definitions = second.partition(".")
    return first_files == second_files or (bool(first_definitions) and first_definitions == second_definitions)

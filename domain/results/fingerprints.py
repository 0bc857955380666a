"""The digests of a user's code, as a log holds them: one of whole files, and one of the definitions that it uses."""


def joined(files: str, definitions: str | None) -> str:
    return f"{files}.{definitions}" if definitions else files


def same_code(first: str, second: str) -> bool:
    """True if either digest is the same in both. A log from an earlier release holds only the digest of the files."""
    first_files, _, first_definitions = first.partition(".")
    second_files, _, second_definitions = second.partition(".")
    return first_files == second_files or (bool(first_definitions) and first_definitions == second_definitions)

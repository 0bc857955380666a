"""A fingerprint of a user's code joins two digests: one of whole files, and one of the definitions that it uses."""


def join_digests(files: str, definitions: str | None) -> str:
    return f"{files}.{definitions}" if definitions else files


def same_code(first: str, second: str) -> bool:
    """True if two fingerprints share either digest. One from an earlier release has only the digest of the files."""
    first_files, _, first_definitions = first.partition(".")
    second_files, _, second_definitions = second.partition(".")
    return first_files == second_files or (bool(first_definitions) and first_definitions == second_definitions)

"""The digests that identify the code of a target or an evaluator, which may be several pieces of code."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from evaltrail.domain.results.fingerprints import combined_fingerprint


class HasCode(Protocol):
    """An opened target, function or piece of inline code."""

    @property
    def fingerprint(self) -> str | None: ...
    @property
    def definitions(self) -> str | None: ...
    @property
    def definition_files(self) -> Sequence[str]: ...


class CodeDigests(NamedTuple):
    """The fields mean what those of a `Caller` do."""

    fingerprint: str | None = None
    definitions: str | None = None
    definition_files: Sequence[str] = ()

    @classmethod
    def of(cls, code: HasCode) -> "CodeDigests":
        return cls(code.fingerprint, code.definitions, code.definition_files)

    def joined(self, other: HasCode) -> "CodeDigests":
        if not (self.fingerprint and other.fingerprint):
            return self if self.fingerprint else CodeDigests.of(other)
        definitions = (self.definitions or self.fingerprint, other.definitions or other.fingerprint)
        return CodeDigests(
            combined_fingerprint(self.fingerprint, other.fingerprint),
            combined_fingerprint(*definitions) if self.definitions or other.definitions else None,
            list(dict.fromkeys([*self.definition_files, *other.definition_files])),
        )

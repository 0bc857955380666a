"""The exceptions that reading a path raises."""


class Missing(Exception):
    """Raised when a path finds no value, or a value that doesn't fit its column's type. The message says why."""

    @property
    def about_input(self) -> str:
        """The trial's error, if the value is one of the target's inputs."""
        return f"The input can't be read: {str(self).removesuffix('.')}."


class NotUnderstood(Missing):
    """Raised when a path's value may be there but can't be read, so that an evaluator must neither fail nor skip."""

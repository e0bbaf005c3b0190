"""The errors that users are meant to see."""


class UserError(ValueError):
    """A mistake in flags, files or set-up. The message names the cause and the remedy."""


class Interrupted(KeyboardInterrupt):
    """Training stopped for a signal, after saving a checkpoint."""

    def __init__(self, message: str, signal: int) -> None:
        super().__init__(message)
        self.signal = signal

"""The sandbox's one exception."""


class SandboxError(Exception):
    """A failure whose message is written for the person at the terminal."""

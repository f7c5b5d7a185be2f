"""Nova's "No valid host was found", and the words that may be added to it."""

from nova import exception

#: Nova gives no reason when Placement has no candidate, and this one otherwise.
_NOVAS_REASON = "There are not enough hosts available."
#: Nova cuts a server's fault at this many characters.
_FAULT_LENGTH = 255


class NoHost(Exception):
    def __init__(self, reason: str = _NOVAS_REASON) -> None:
        super().__init__(reason)
        self.reason = reason

    def adding(self, words: str) -> "NoHost":
        """The same refusal with more words after Nova's, if they fit in a fault."""
        longer = NoHost(f"{self.reason or _NOVAS_REASON} {words}")
        fits = len(longer.to_nova().format_message()) <= _FAULT_LENGTH
        return longer if fits else self

    def to_nova(self) -> exception.NoValidHost:
        return exception.NoValidHost(reason=self.reason)

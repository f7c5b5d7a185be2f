"""Things that one operation at a time may work on."""

import threading


class Pool:
    def __init__(self):
        self._lock, self._idle = threading.Lock(), []

    def __len__(self):
        return len(self._idle)

    def put(self, item):
        with self._lock:
            self._idle.append(item)

    def take(self, rng, suits=lambda item: True):
        """Remove and return a random item that suits, or None."""
        with self._lock:
            if not (suitable := list(filter(suits, self._idle))):
                return None
            item = rng.choice(suitable)
            self._idle.remove(item)
            return item

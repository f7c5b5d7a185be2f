"""Reaches every worker of a service whose workers share a port."""

from placeable_plugin.sandbox.site import numbered

COUNT = 2
#: The sandbox's options that put ``inside/balanced.py`` in front of each worker.
OPTIONS = tuple(
    f"{worker}/uwsgi.module=balanced:{service}"
    for service in ("api", "placement")
    for worker in numbered(service, COUNT)
)
_TRIES = 40


def from_each(send):
    """Yield the responses of ``send()`` until every worker has given one."""
    answered = set()
    for _ in range(_TRIES):
        response = send()
        answered.add(response.headers["X-Worker"])
        yield response
        if len(answered) == COUNT:
            return
    raise RuntimeError(f"one worker answered all of {_TRIES} requests")

"""Keeps a claim alive from a thread, for as long as a block runs."""

import contextlib
import logging
import threading
from collections.abc import Callable, Iterator

from keystoneauth1.exceptions import ClientException
from openstack.exceptions import SDKException

from placeable_plugin.client import exceptions

LOG = logging.getLogger(__name__)

#: All that a request can fail with, from a refused connection to the API's errors.
FAILURES = (SDKException, ClientException)


@contextlib.contextmanager
def renewing(
    claim_id: str,
    renew: Callable[[], object],
    lifetime: int,
    on_lost: Callable[[exceptions.CapacityError], None] | None,
) -> Iterator[None]:
    done = threading.Event()

    def keep_alive() -> None:
        pause = lifetime / 3
        while not done.wait(pause):
            try:
                renew()
                pause = lifetime / 3
            except (exceptions.NotFound, exceptions.Conflict) as ended:
                LOG.warning("Claim %s no longer holds room: %s", claim_id, ended)
                if on_lost:
                    on_lost(ended)
                return
            except FAILURES as failure:
                LOG.warning("Claim %s could not be renewed yet: %s", claim_id, failure)
                pause = lifetime / 12

    thread = threading.Thread(target=keep_alive, name=f"renew-{claim_id}", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        # A request that hangs must not keep the claim from being released.
        thread.join(lifetime / 3)

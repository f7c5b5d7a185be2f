"""Nova's allocation writes, made to tell an outage from a refusal.

Nova takes a write that gets no answer for a full node, and tries the next. If the
first write landed after all, the server ends up allocated on both.
"""

import contextlib
import copy
import functools
import time
from typing import Any

from keystoneauth1 import exceptions as auth_exc
from nova import exception
from nova.scheduler.client import report

from placeable_plugin.core import errors
from placeable_plugin.scheduler import candidates

#: The seconds to wait before each further try.
PAUSES = (0.2, 1.5)


class Unknown(Exception):
    """A server may or may not have an allocation, so it must not be given another."""


class _Landed(Exception):
    """The write had succeeded, and only its answer was lost."""


def claim_resources(*args: Any, **kwargs: Any) -> bool:
    real = report.report_client_singleton()
    client = copy.copy(real)
    client.put = functools.partial(_put, real)
    try:
        claimed = client.claim_resources(*args, **kwargs)
    except _Landed:
        return True
    if claimed is None:  # The read that comes before the write failed.
        raise errors.unavailable("Placement")
    return bool(claimed)


def delete_allocation(context: Any, server: str, *, force: bool = True) -> None:
    delete = report.report_client_singleton().delete_allocation_for_instance
    for pause in (0, *PAUSES):
        time.sleep(pause)
        with contextlib.suppress(exception.AllocationDeleteFailed):
            if delete(context, server, force=force) is not None:
                return
    raise Unknown(server)


def _put(client: Any, url: str, body: dict[str, Any], **kwargs: Any) -> Any:
    """A repeat waits for the first write's locks, and conflicts with its result."""
    for pause in (0, *PAUSES):
        time.sleep(pause)
        with contextlib.suppress(auth_exc.ConnectionError):
            response = client.put(url, body, **kwargs)
            if response.status_code >= 500:
                continue
            if not pause or response.status_code != 409:
                return response
            if not (found := client.get(url, **kwargs)):
                continue
            has, asked = map(candidates.from_request, (found.json(), body))
            if has.amounts == asked.amounts:
                raise _Landed()
            return response
    raise Unknown(url)

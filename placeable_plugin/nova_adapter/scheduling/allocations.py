"""Nova's allocation writes, made to reach the guard and to tell outage from refusal.

Nova takes a write that gets no answer for a full node, and tries the next. If the
first write landed after all, the server ends up allocated on both.
"""

import contextlib
import copy
import functools
import time
from collections.abc import Callable
from typing import Any

import msgspec
from keystoneauth1 import exceptions as auth_exc
from nova import exception
from nova.scheduler.client import report
from oslo_serialization import jsonutils

from placeable_plugin.core import errors
from placeable_plugin.core.protocol.allocation_key import (
    FAULT,
    KEY,
    STALE,
    AllocationKey,
)
from placeable_plugin.core.walk.query import Candidate
from placeable_plugin.nova_adapter import candidates
from placeable_plugin.nova_adapter.calls import placement

#: The seconds to wait before each further try.
PAUSES = (0.2, 1.5)


class InDoubt(Exception):
    """A server may or may not have an allocation, so it must not be given another."""


class Stale(Exception):
    """The guard refused a write, because its node's hardware must be judged again."""


class _Landed(Exception):
    """The write had succeeded, and only its answer was lost."""


def claim_resources(key: AllocationKey | None, *args: Any, **kwargs: Any) -> bool:
    """Run Nova's ``claim_resources``, with a key added to its PUT.

    The key is added last, since an evacuation rebuilds the body.
    """
    real = report.report_client_singleton()
    client = copy.copy(real)
    client.put = functools.partial(_put, real, key)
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
    raise InDoubt(server)


def _with_key(request: dict[str, Any], key: AllocationKey | None) -> dict[str, Any]:
    return request | {KEY: msgspec.to_builtins(key)} if key else request


def _put(
    client: Any,
    key: AllocationKey | None,
    url: str,
    body: dict[str, Any],
    version: str | None = None,
    global_request_id: str | None = None,
) -> Any:
    """Send an allocation, and repeat it if no answer comes.

    A repeat waits for the first write's locks, and conflicts with its result.
    """
    for pause in (0, *PAUSES):
        time.sleep(pause)
        with contextlib.suppress(auth_exc.ConnectionError):
            response = placement.send(
                "PUT",
                url,
                _refused_the_key,
                json=_with_key(body, key),
                microversion=version,
                global_request_id=global_request_id,
                **placement.ONCE,
            )
            if response.status_code == 500 and FAULT in response.text:
                raise errors.internal(global_request_id)
            if response.status_code >= 500:
                continue
            if not pause or response.status_code != 409:
                return _unless_stale(response)
            if not (found := client.get(url, version, global_request_id)):
                continue
            has, asked = map(candidates.from_request, (found.json(), body))
            if has.amounts == asked.amounts:
                raise _Landed()
            return _unless_stale(response)
    raise InDoubt(url)


def _unless_stale(response: Any) -> Any:
    if response.status_code == 409 and STALE in response.text:
        raise Stale()
    return response


def _refused_the_key(response: Any) -> bool:
    return response.status_code == 400 and f"'{KEY}' was unex" in response.text


def add_keys(
    selections: list[list[Any]],
    key_for: Callable[[str, Candidate], AllocationKey | None],
) -> None:
    """Add keys to the alternates, which the conductor allocates with no scheduler."""
    for _, *alternates in selections:
        for alternate in alternates:
            request = jsonutils.loads(alternate.allocation_request)
            candidate = candidates.from_request(request)
            if key := key_for(alternate.compute_node_uuid, candidate):
                alternate.allocation_request = jsonutils.dumps(_with_key(request, key))

"""Calls the ledger, with Nova's own Placement client and credentials."""

from typing import Any

import msgspec
from keystoneauth1 import exceptions as auth_exc
from openstack import exceptions as sdk_exc
from oslo_log import log as logging

from placeable_plugin.conf import CONF
from placeable_plugin.core import errors
from placeable_plugin.core.protocol import wire
from placeable_plugin.nova_adapter.calls import placement

LOG = logging.getLogger(__name__)

#: The seconds to wait for an answer, unless ``[placement] timeout`` is set.
_TIMEOUT = 60


def call(
    context: Any, request: wire.LedgerCall[wire.Reply], *, timeout: float | None = None
) -> wire.Reply:
    LOG.debug("Asking the ledger to %s", type(request).__name__)
    try:
        response = placement.send(
            "POST",
            request.path(),
            placement.has_no_ledger,
            json=msgspec.to_builtins(request),
            global_request_id=context.global_id,
            timeout=timeout or CONF.placement.timeout or _TIMEOUT,
            **(placement.ONCE if request.changes_a_claim else {}),
        )
    except (auth_exc.Unauthorized, auth_exc.MissingAuthPlugin) as exc:
        raise _not_allowed(context, exc) from exc
    except auth_exc.EndpointNotFound as exc:
        LOG.error("The catalog has no endpoint that matches [placement]: %s", exc)
        raise errors.internal(context.global_id) from exc
    except (auth_exc.ClientException, sdk_exc.SDKException) as exc:
        LOG.warning("The ledger could not be reached: %s", exc)
        raise wire.unanswered(request, "The ledger") from exc
    if response.status_code in (401, 403) and not wire.is_error(response.content):
        raise _not_allowed(context, response.text[:500])
    try:
        return wire.decode(request, response.content)
    except msgspec.DecodeError as exc:
        LOG.error(
            "Placement answered %d to %s: %r",
            response.status_code,
            request.call_name,
            response.text[:500],
        )
        raise wire.unanswered(request, "The ledger") from exc


def _not_allowed(context: Any, why: object) -> errors.Error:
    LOG.error(
        "The ledger refuses Nova. The user in [placement] needs the right password, "
        "and the service or admin role: %s",
        why,
    )
    return errors.internal(context.global_id)

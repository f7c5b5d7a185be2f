"""Calls the ledger, with Nova's own Placement client and credentials."""

from typing import Any

import msgspec
from keystoneauth1 import exceptions as auth_exc
from nova.scheduler.client import report
from openstack import exceptions as sdk_exc
from oslo_log import log as logging

from placeable_plugin.core import errors, wire
from placeable_plugin.core.ledger_calls import PATH

LOG = logging.getLogger(__name__)


def call(context: Any, request: wire.Call[wire.Reply]) -> wire.Reply:
    try:
        response = report.report_client_singleton().post(
            PATH + request.call_name,
            msgspec.to_builtins(request),
            global_request_id=context.global_id,
        )
    except (auth_exc.ClientException, sdk_exc.SDKException) as exc:
        LOG.warning("The ledger could not be reached: %s", exc)
        raise errors.unavailable("The ledger") from exc
    try:
        return wire.decode(request, response.content)
    except msgspec.DecodeError as exc:
        LOG.error(
            "Placement answered %d to %s. Check that every worker serves "
            "placeable_plugin.ledger.wsgi, and that Nova has the service role: %r",
            response.status_code,
            request.call_name,
            response.text[:500],
        )
        raise errors.unavailable("The ledger") from exc

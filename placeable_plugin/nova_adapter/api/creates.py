"""What Nova's API would make of a create: its size, its refusals and its policy."""

import contextlib
import dataclasses
from collections.abc import Iterator
from typing import Any

from nova import exception, utils
from nova.api.openstack.compute import servers
from nova.policies import servers as server_policies

from placeable_plugin.core import errors
from placeable_plugin.core.model.shape import Shape
from placeable_plugin.nova_adapter import specs
from placeable_plugin.nova_adapter.api.catalogue import Unusable

#: What a create answers 400 to, whatever the exception's own code.
_INVALID = (exception.Invalid, *servers.INVALID_FLAVOR_IMAGE_EXCEPTIONS)


def sized(context: Any, shape: Shape) -> Shape:
    """The shape with its hardware, and with Nova's translation of it to resources."""
    shape = specs.with_devices(shape)
    spec = specs.build(context, shape)
    return dataclasses.replace(
        shape, size=specs.size_of(spec), needs=specs.needs_of(spec)
    )


@contextlib.contextmanager
def refusals(field: str) -> Iterator[None]:
    """Turn what Nova would refuse a create for into a 400 or 403 about one field."""
    try:
        yield
    except Unusable as exc:
        raise errors.invalid(f"Invalid {field}: {exc}.") from exc
    except exception.NovaException as exc:
        message = f"Invalid {field}: {exc.format_message()}"
        if isinstance(exc, _INVALID) or exc.code in (400, 404, 409):
            raise errors.invalid(message) from exc
        if isinstance(exc, exception.Forbidden):
            raise errors.Error(403, "forbidden", message) from exc
        raise


def unless_refused() -> contextlib.AbstractContextManager[None]:
    """End a block quietly if Nova would refuse the shape that it works on."""
    return contextlib.suppress(*_INVALID, exception.Forbidden)


def is_allowed(context: Any) -> bool:
    return bool(context.can(server_policies.SERVERS % "create", fatal=False))


def host_id(host: str | None, project_id: str) -> str | None:
    """The hash by which a project's servers show their host."""
    return utils.generate_hostid(host, project_id) or None

"""A shape. One schema serves dry runs, claims and the check of a create."""

import dataclasses

from placeable_plugin.api.schemas.field import (
    BOOLEAN,
    TAGS,
    TEXT,
    UUID,
    list_of,
    number,
    object_of,
    or_null,
)
from placeable_plugin.core.model.affinity import Affinity

AFFINITY = {field.name: TAGS for field in dataclasses.fields(Affinity)}

SHAPE = object_of(
    flavor=TEXT,
    cpus=number(),
    memory=number(),
    disk=number(0),
    disk_spec=list_of(object_of(size=or_null(number())), maxItems=256),
    count=number(),
    availability_zone=TEXT,
    image=TEXT,
    server_group=TEXT,
    boot_from_volume=BOOLEAN,
    tags=TAGS,
    affinity=object_of(**AFFINITY),
    spread=BOOLEAN,
    networks=list_of(
        object_of(uuid=UUID, port=UUID) | {"minProperties": 1, "maxProperties": 1},
        maxItems=64,
    ),
    for_server=UUID,
)
CLAIM_SHAPE = object_of(**SHAPE["properties"], servers=list_of(UUID))

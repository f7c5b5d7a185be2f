"""What kind of scheduling a request from Nova's conductor is."""

import dataclasses
from typing import Any, NewType

from nova import context as nova_context
from nova import exception, objects
from nova.compute import task_states

from placeable_plugin.core.model.claim import Claim
from placeable_plugin.core.model.hardware import Needs
from placeable_plugin.core.model.hints import Choice, Hints
from placeable_plugin.core.model.shape import Shape
from placeable_plugin.core.walk.prepared import PreparedShape
from placeable_plugin.nova_adapter import ports, private, specs
from placeable_plugin.nova_adapter.context import Context
from placeable_plugin.nova_adapter.hosts.view import HostView
from placeable_plugin.nova_adapter.walk import preparation

#: Nova's answer to its conductor. Only Nova reads it.
Selections = NewType("Selections", list[list[Any]])


class SchedulingRequest:
    """A first build, an unshelve or a move, of one server or a multi-create's."""

    def __init__(
        self, context: Any, spec: Any, servers: list[str], run: private.Schedule
    ) -> None:
        """:param run: runs Nova's scheduler on a spec"""
        self.context: Context = context
        self._context = context
        self.run = run
        self.project_id: str = spec.project_id
        self.apart = preparation.is_apart(spec.instance_group)
        #: Never changed. Each use takes a clone.
        self.spec = spec
        self.servers = servers
        destination = spec.requested_destination
        self.first_build = not destination or "cell" not in destination
        confined = (
            not self.first_build
            and destination.cell
            and not destination.allow_cross_cell_move
        )
        #: The cell that it cannot leave, if any.
        self.cell: str | None = destination.cell.uuid if confined else None
        hints = Hints.read(
            (spec.scheduler_hints if "scheduler_hints" in spec else None) or {}
        )
        self.affinity = hints.affinity
        # Nova replays a create's hints on every later move.
        self.choice = hints.choice if self.first_build else Choice()
        self._instance: Any = None
        self._shape: Shape | None = None

    @property
    def is_move(self) -> bool:
        """Whether the server is on a host already."""
        return not self.first_build and self._existing().host is not None

    @property
    def is_resize(self) -> bool:
        # A resize that failed leaves its flavor in the spec, for later moves to send.
        return (
            self.is_move
            and self._existing().task_state == task_states.RESIZE_PREP
            and self._existing().instance_type_id != self.spec.flavor.id
        )

    @property
    def takes_holds(self) -> bool:
        """A migration or an evacuation consumes no further hold."""
        return not self.is_move or self.is_resize

    @property
    def is_forced(self) -> bool:
        """Whether Nova skips every filter."""
        return any(
            ports.get(self.spec, name) for name in ("force_hosts", "force_nodes")
        )

    @property
    def needs(self) -> Needs:
        return specs.needs_of(*self._as_claimed())

    @property
    def needs_us(self) -> bool:
        """Whether stock scheduling would break what was asked for."""
        return self.choice.named or bool(self.affinity.required)

    def shape(self, claims: list[Claim]) -> Shape:
        """:param claims: the project's, which may make its tags and metadata matter"""
        if self._shape is None:
            is_a_step = self.takes_holds and not self.first_build
            self._shape = specs.shape_of(
                *self._as_claimed(),
                count=len(self.servers),
                cell=self.cell,
                for_server=self.servers[0] if is_a_step else None,
            )
        labels_matter = self.affinity.named or any(
            isinstance(claim.match, dict) or any(shape.tags for shape in claim.shapes)
            for claim in claims
        )
        if not labels_matter:
            return self._shape
        instance = self._building() if self.first_build else self._existing()
        return dataclasses.replace(
            self._shape,
            tags=frozenset(tag.tag for tag in instance.tags),
            metadata=dict(instance.metadata),
        )

    def prepare(self, view: HostView, shape: Shape) -> PreparedShape:
        """Its shape for a walk, with all that its real spec asks for."""
        return preparation.for_spec(view, shape, self.spec.obj_clone())

    def _as_claimed(self) -> tuple[Any, specs.Move | None]:
        """A spec of what the compute will claim, and the kind of move if it is one."""
        if self.first_build:
            return self.spec, None
        spec = self.spec.obj_clone()
        ports.follow_attachments(spec, self._existing())
        if not self.is_move:
            return spec, None
        return spec, "resize" if self.is_resize else "migration"

    def _building(self) -> Any:
        if self._instance is None:
            try:
                build = objects.BuildRequest.get_by_instance_uuid(
                    self._context, self.servers[0]
                )
                self._instance = objects.Instance(
                    tags=build.tags or objects.TagList(),
                    metadata=build.instance.metadata,
                )
            except exception.BuildRequestNotFound:  # Deleted already.
                self._instance = objects.Instance(tags=objects.TagList(), metadata={})
        return self._instance

    def _existing(self) -> Any:
        if self._instance is None:
            # A server may be deleted while its move is being scheduled.
            context = self._context.elevated(read_deleted="yes")
            mapping = objects.InstanceMapping.get_by_instance_uuid(
                context, self.servers[0]
            )
            with nova_context.target_cell(context, mapping.cell_mapping) as cell:
                self._instance = objects.Instance.get_by_uuid(
                    cell,
                    self.servers[0],
                    expected_attrs=["metadata", "pci_requests", "tags"],
                )
        return self._instance

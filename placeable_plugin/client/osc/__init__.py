"""The ``openstack capacity`` commands."""

"""Free loopback ports."""

import socket

from placeable_plugin.sandbox.site import HOST


def reserve() -> socket.socket:
    """Take a free port, which only a server that names it can then listen on.

    The kernel gives the port to nobody else while the socket is open, so that
    sandboxes can start side by side and a service can restart on its port.
    """
    holder = socket.socket()
    holder.bind((HOST, 0))
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    return holder


def is_open(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0

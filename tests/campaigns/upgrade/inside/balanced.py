"""The WSGI applications ``api`` and ``placement``, as if behind a load balancer.

The workers share a port, and a connection stays with one. A restarted worker would
get no request, so each answer closes its connection. It also names its worker.
"""

import os
import pkgutil

_APPLICATIONS = {
    "api": "nova.wsgi.osapi_compute:application",
    "placement": "placeable_plugin.ledger.wsgi:application",
}


def __getattr__(name):
    if name not in _APPLICATIONS:
        raise AttributeError(name)
    application = pkgutil.resolve_name(_APPLICATIONS[name])
    added = [("Connection", "close"), ("X-Worker", str(os.getpid()))]

    def balanced(environ, start_response):
        def start(status, headers, exc_info=None):
            return start_response(status, [*headers, *added], exc_info)

        return application(environ, start)

    return balanced

"""Placement with the plugin, closing each connection as it does under uWSGI.

Its callers are thus dealt to a worker afresh for their next request.
"""

import importlib


def __getattr__(name):
    if name != "application":
        raise AttributeError(name)
    served = importlib.import_module("placeable_plugin.ledger.wsgi").application

    def application(environ, start_response):
        def start(status, headers, *rest):
            return start_response(status, [*headers, ("Connection", "close")], *rest)

        return served(environ, start)

    return application

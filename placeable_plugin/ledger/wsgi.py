"""The WSGI module to serve in place of ``placement.wsgi.api``."""

from placeable_plugin.ledger import deploy

application = deploy.init_application()

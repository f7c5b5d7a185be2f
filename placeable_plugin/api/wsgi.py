"""The WSGI module to serve in place of ``nova.wsgi.osapi_compute``.

It mounts the filter where api-paste.ini would, for deployments that cannot edit it.
"""

# Nova must choose between threads and eventlet before anything else is imported.
from placeable_plugin.nova_adapter.api.wsgi import application

# isort: split
from placeable_plugin.api import middleware

middleware.mount(application)

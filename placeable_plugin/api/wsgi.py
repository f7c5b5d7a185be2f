"""The WSGI module to serve in place of ``nova.wsgi.osapi_compute``.

It mounts the filter where api-paste.ini would, for deployments that cannot edit it.
"""

# Nova must choose between threads and eventlet before anything else is imported.
from nova.wsgi.osapi_compute import application

from placeable_plugin.nova_adapter.api import pipeline

pipeline.mount(application)

"""Nova's own WSGI application. Importing this starts it."""

from nova.wsgi.osapi_compute import application

__all__ = ["application"]

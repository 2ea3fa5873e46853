"""The demo's one open port."""

from __future__ import annotations

import errno
import socket

from airflow_meta_plugin.demo.errors import DemoRefused

HOST = "127.0.0.1"
DEFAULT_PORTS = range(8080, 8180)


def reserve_port(wanted: int | None) -> socket.socket:
    """Hold a port until the webserver needs it, so that a demo started meanwhile picks another."""
    if wanted is not None:
        try:
            return socket.create_server((HOST, wanted))
        except OSError as error:
            cause = "is already in use" if error.errno == errno.EADDRINUSE else f"cannot be used ({error.strerror})"
            raise DemoRefused(f"Port {wanted} {cause}. Give another --port, or leave it out.") from error
    for port in DEFAULT_PORTS:
        try:
            return socket.create_server((HOST, port))
        except OSError:
            continue
    raise DemoRefused(f"No port from {DEFAULT_PORTS[0]} to {DEFAULT_PORTS[-1]} is free. Give one with --port.")

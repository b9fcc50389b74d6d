import socket


def free_port():
    """For a server that cannot be asked to pick its own."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]

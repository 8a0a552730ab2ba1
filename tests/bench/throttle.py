"""A relay that gives a store a bandwidth."""

import contextlib
import socket
import threading
import time

from measuring import MIB


@contextlib.contextmanager
def throttled(address, mib_a_second):
    """Gives the endpoint of a relay on the store's own host. Its uploads share that rate, and so do its downloads."""
    lock, due = threading.Lock(), {"up": 0.0, "down": 0.0}

    def pump(source, target, way):
        with contextlib.suppress(OSError), source, target:
            while data := source.recv(256 * 1024):
                target.sendall(data)
                with lock:
                    due[way] = max(due[way], time.monotonic() - 0.1) + len(data) / MIB / mib_a_second
                time.sleep(max(due[way] - time.monotonic(), 0))
            target.shutdown(socket.SHUT_RDWR)  # a close alone sends nothing while the other pump reads

    def serve():
        with contextlib.suppress(OSError):
            while client := listener.accept()[0]:
                server = socket.create_connection(address)
                for ends in (client, server, "up"), (server, client, "down"):
                    threading.Thread(target=pump, args=ends, daemon=True).start()

    with socket.create_server((address[0], 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield f"http://{address[0]}:{listener.getsockname()[1]}"

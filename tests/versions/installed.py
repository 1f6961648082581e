"""What only run.py's installations can show."""

import socket
import sys
import threading
from socketserver import StreamRequestHandler, ThreadingTCPServer

from connection.conftest import desk, site  # noqa: F401
from connection.kubeconfigs import at, config
from connection.servers import tunnel

from opnsense_lab.manifests import service
from opnsense_lb.collection import COLLECTIONS


def test_the_installed_command_checks_plans_and_serves(lab):
    assert COLLECTIONS.is_relative_to(sys.prefix)
    lab.create(service("web"))
    for command in ("doctor", "plan", "once"):
        ran = lab.run("opnsense-lb", command)
        assert (ran.returncode, ran.stderr) == (0, ""), ran.stdout
    assert (lab.addresses(), lab.forwards()) == ({"web": ["203.0.113.10"]}, ["203.0.113.10 80/tcp"])


def test_with_pysocks_a_socks_proxy_is_used_and_looks_the_name_up(desk):  # noqa: F811
    names = []

    class Socks(StreamRequestHandler):
        rbufsize = 0

        def handle(self):
            self.rfile.read(self.rfile.read(2)[1])
            self.wfile.write(b"\5\0")
            names.append(self.rfile.read(self.rfile.read(5)[4]))
            with socket.create_connection(("127.0.0.1", int.from_bytes(self.rfile.read(2)))) as upstream:
                self.wfile.write(b"\5\0\0\1" + bytes(6))
                tunnel(self.connection, upstream)

    with ThreadingTCPServer(("127.0.0.1", 0), Socks) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.handle_request, daemon=True).start()
        url = f"socks5://127.0.0.1:{proxy.server_address[1]}"
        desk.save(
            "config", config(cluster=at("https://localhost:$a_port", tls_server_name="api.internal", proxy_url=url))
        )
        assert (desk.visit(), names) == ("a Bearer s3cret", [b"localhost"])

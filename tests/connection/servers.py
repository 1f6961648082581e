"""Servers on loopback that note who asked them, and through which proxy."""

import ipaddress
import json
import socket
import ssl
import threading
from base64 import b64decode, urlsafe_b64encode
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from opnsense_lab.certificates import new_key


class Authority:
    """With no keyUsage, as older MicroK8s and OPNsense made them."""

    def __init__(self, folder, name):
        self._folder = folder
        self.file, _ = self.issue(name, x509.BasicConstraints(ca=True, path_length=None))

    def issue(self, name, *extensions):
        """Return the paths of the certificate and of its key."""
        file, key_file = self._folder / f"{name}.crt", self._folder / f"{name}.key"
        key, subject = new_key(key_file), x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
        issuer, signer = self.__dict__.setdefault("_signer", (subject, key))
        now, day = datetime.now(UTC), timedelta(days=1)
        builder = x509.CertificateBuilder(
            issuer, subject, key.public_key(), x509.random_serial_number(), now - day, now + day
        )
        for extension in extensions:
            builder = builder.add_extension(extension, critical=False)
        file.write_bytes(builder.sign(signer, hashes.SHA256()).public_bytes(serialization.Encoding.PEM))
        return file, key_file

    def server_context(self, name, has_address=True):
        names = [x509.DNSName("api.internal"), *[x509.IPAddress(ipaddress.ip_address("127.0.0.1"))] * has_address]
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*self.issue(name, x509.SubjectAlternativeName(names)))
        context.load_verify_locations(self.file)
        context.verify_mode = ssl.CERT_OPTIONAL
        return context


def id_token(subject, expires):
    claims = urlsafe_b64encode(json.dumps({"sub": subject, "exp": expires}).encode()).decode().rstrip("=")
    return f"e30.{claims}.c2ln"


RENEWED = id_token("renewed", 2**32)


class _Handler(BaseHTTPRequestHandler):
    """An API server, an OIDC issuer and a proxy, each only as far as a client's first request goes."""

    def do_GET(self):
        if self.path.endswith("/openid-configuration"):
            return self._answer({"token_endpoint": f"{self.server.url}/token"})
        if self.path.startswith("/moved/"):
            self.send_response(307)
            self.send_header("Location", self.path.removeprefix("/moved"))
            return self.end_headers()
        prefix, found, _ = self.path.partition("/version")
        if found:
            self.server.visits.append(" ".join([self.server.name + prefix, *self._identity()]))
        return self._answer({"major": "1", "minor": "32", "gitVersion": "v1.32.0"})

    do_PUT = do_GET

    def do_POST(self):
        form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        is_good = form["refresh_token"] == ["first-s3cret"]
        renewed = {"id_token": RENEWED, "refresh_token": "second-s3cret", "access_token": "a", "token_type": "Bearer"}
        self._answer(renewed if is_good else {"error": "invalid_grant"}, 200 if is_good else 400)

    def do_CONNECT(self):
        login = b64decode(self.headers.get("Proxy-Authorization", " ").split(" ")[1]).decode()
        self.server.visits.append(f"{self.server.name} {login}".strip())
        with socket.create_connection(("127.0.0.1", int(self.path.rpartition(":")[2]))) as upstream:
            self.send_response(200)
            self.end_headers()
            tunnel(self.connection, upstream)

    def _identity(self):
        certificate = isinstance(self.connection, ssl.SSLSocket) and self.connection.getpeercert()
        if certificate:
            yield f"CN={certificate['subject'][0][0][1]}"
        yield from self.headers.get_all("Authorization", [])
        names = sorted({name.lower() for name in self.headers if name.lower().startswith("impersonate-")})
        for name in names:
            values = ",".join(self.headers.get_all(name)).encode("latin-1").decode()
            yield f"{name.removeprefix('impersonate-')}={values}"

    def _answer(self, body, status=200):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(text := json.dumps(body).encode())))
        self.end_headers()
        self.wfile.write(text)

    def log_message(self, *_):
        pass


def tunnel(one, other):
    def copy(source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    back = threading.Thread(target=copy, args=(other, one), daemon=True)
    back.start()
    copy(one, other)
    back.join()


@contextmanager
def serving(name, visits, tls=None):
    """Yield its URL."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        server.name, server.visits, server.handle_error = name, visits, lambda *_: None
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server.url
        server.shutdown()

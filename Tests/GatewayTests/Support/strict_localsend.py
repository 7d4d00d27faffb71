"""A demanding LocalSend receiver, with faults on request. It prints JSON events.

It requires a client certificate, lists only a caller whose claimed fingerprint is its certificate's, has
one session at a time, checks sizes and checksums, and answers a message with 204.
"""

import _ssl  # type: ignore[import]
import argparse
import ctypes
import hashlib
import json
import socket
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

parser: argparse.ArgumentParser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--identity", required=True, help="own key and certificate")
parser.add_argument("--client", required=True, help="the only client certificate that may do more than ask for info")
parser.add_argument("--folder", required=True, type=Path)
parser.add_argument("--log", required=True, type=Path, help="gets each event before its request is answered")
parser.add_argument("--pin")
parser.add_argument("--busy", type=int, default=0, help="answer 409 this many times")
parser.add_argument("--damage", type=int, default=0, help="damage this many uploads")
parser.add_argument("--cut", help="hang up, once, on the file of this name")
parser.add_argument("--unwanted", help="give no token for the file of this name")
parser.add_argument("--decide", choices=["accept", "decline", "never"], default="accept")
parser.add_argument("--device-type", default="mobile")
options: argparse.Namespace = parser.parse_args()

GROUP: tuple[str, int] = ("224.0.0.167", 53317)
SESSION: str = "session-1"
ACCEPT_ANY: Any = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(lambda *_: 1)
expected: dict[str, dict[str, Any]] = {}


def fingerprint(certificate: bytes) -> str:
    return hashlib.sha256(certificate).hexdigest().upper()


def stored_fingerprint(path: str) -> str:
    pem: str = Path(path).read_text()
    return fingerprint(ssl.PEM_cert_to_DER_cert(pem[pem.index(ssl.PEM_HEADER) :]))


def own_info() -> dict[str, object]:
    return {
        "alias": "Strict Phone",
        "version": "2.2",
        "deviceType": options.device_type,
        "fingerprint": stored_fingerprint(options.identity),
    }


def report(event: str, **fields: object) -> None:
    line: str = json.dumps({"event": event, **fields}) + "\n"
    with options.log.open("a") as log:
        log.write(line)
    print(line, end="", flush=True)


class Handler(BaseHTTPRequestHandler):
    protocol_version: str = "HTTP/1.1"

    def answer(self, status: int, value: object = None) -> None:
        body: bytes = b"" if value is None else json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def body(self) -> bytes:
        return self.rfile.read(int(self.headers["Content-Length"]))

    def client(self) -> str:
        return fingerprint(self.connection.getpeercert(binary_form=True))

    def do_GET(self) -> None:
        report("request", route="info", client=self.client())
        self.answer(200, own_info())

    def do_POST(self) -> None:
        route: str = urlsplit(self.path).path.removeprefix("/api/localsend/v2/")
        query: dict[str, str] = dict(parse_qsl(urlsplit(self.path).query))
        report("request", route=route, client=self.client(), **query)
        if self.client() != stored_fingerprint(options.client):
            self.close_connection = True
        elif route == "prepare-upload":
            self.prepare(json.loads(self.body()), query.get("pin"))
        elif route == "upload":
            self.upload(query)
        elif route == "cancel":
            expected.clear()
            self.answer(200)
        elif self.is_truthful(json.loads(self.body())):
            report("registered")
            self.answer(200, own_info())
        else:
            self.answer(400)

    def is_truthful(self, info: dict[str, object]) -> bool:
        is_complete: bool = {"alias", "version", "port"} <= info.keys() and info.get("download") is False
        return is_complete and info["fingerprint"] == self.client() and info["protocol"] == "https"

    def prepare(self, offer: dict[str, Any], pin: str | None) -> None:
        files: dict[str, dict[str, Any]] = offer["files"]
        previews: list[str] = [file["preview"] for file in files.values() if "preview" in file]
        if pin != options.pin:
            self.answer(401)
        elif not self.is_truthful(offer["info"]) or any(key != file["id"] for key, file in files.items()):
            self.answer(400)
        elif expected or options.busy > 0:
            options.busy -= 1
            self.answer(409)
        elif options.decide == "never":
            threading.Event().wait()
        elif options.decide == "decline":
            self.answer(403)
        elif previews:
            report("message", text=previews[0])
            self.answer(204)
        else:
            expected.update({key: file for key, file in files.items() if file["fileName"] != options.unwanted})
            report("session", port=offer["info"]["port"], files=json.dumps(list(expected.values())))
            for key, file in expected.items():
                report("expected", id=key, name=file["fileName"])
            self.answer(200, {"sessionId": SESSION, "files": {key: f"token {key}" for key in expected}})

    def upload(self, query: dict[str, str]) -> None:
        key: str = query["fileId"]
        if key not in expected or (query["sessionId"], query["token"]) != (SESSION, f"token {key}"):
            return self.answer(403)
        file: dict[str, Any] = expected[key]
        if file["fileName"] == options.cut:
            options.cut = None
            self.close_connection = True
            return
        content: bytes = self.body()
        options.damage -= 1
        if options.damage >= 0 or hashlib.sha256(content).hexdigest() != file["sha256"]:
            return self.answer(422)
        path: Path = options.folder / file["fileName"]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        del expected[key]
        report("saved", name=file["fileName"])
        self.answer(200)


def require_any_certificate(context: ssl.SSLContext) -> None:
    """As the apps do. Python has no option for it, so OpenSSL is told directly."""
    context.verify_mode = ssl.CERT_REQUIRED
    native: ctypes.c_void_p = ctypes.c_void_p.from_address(id(context) + object.__basicsize__)
    ctypes.CDLL(getattr(_ssl, "__file__", None)).SSL_CTX_set_cert_verify_callback(native, ACCEPT_ANY, None)


class Server(ThreadingHTTPServer):
    def get_request(self) -> tuple[socket.socket, Any]:
        plain: socket.socket
        plain, address = self.socket.accept()
        context: ssl.SSLContext = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(options.identity)
        require_any_certificate(context)
        try:
            return context.wrap_socket(plain, server_side=True), address
        except OSError:
            report("handshake-failed")
            raise


def main() -> None:
    server: Server = Server(("", GROUP[1]), Handler)
    announcement: dict[str, object] = {**own_info(), "port": GROUP[1], "protocol": "https", "announce": True}
    socket.socket(type=socket.SOCK_DGRAM).sendto(json.dumps(announcement).encode(), GROUP)
    report("ready", **own_info())
    server.serve_forever()


main()

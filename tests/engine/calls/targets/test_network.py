"""Proxies and certificates, for connections and `http` targets alike. Every server here is on loopback."""

import os
import select
import socket
import ssl
import threading
from base64 import b64encode
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.requests import AbortRun
from evaltrail.domain.suite.model import Connection
from evaltrail.engine.calls.models.network import find_route
from support.cli import cli
from support.model_server import ModelServer, Response
from support.projects import write_suite
from support.targets import opened

CERTIFICATE_VARIABLES = ["REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"]
CHAT = {"connection": "c", "model": "small", "prompt": "hi"}


@pytest.fixture(autouse=True)
def _no_settings_of_this_machine(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name in (*CERTIFICATE_VARIABLES, "SSL_CERT_DIR"):
            monkeypatch.delenv(name)


@pytest.fixture
def secure(tmp_path):
    """A server with a self-signed certificate, which is in ca.pem."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name, day = x509.Name.from_rfc4514_string("CN=test"), timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    hosts = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    certificate, pem = builder.add_extension(hosts, False).sign(key, hashes.SHA256()), serialization.Encoding.PEM
    (tmp_path / "ca.pem").write_bytes(certificate.public_bytes(pem))
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (tmp_path / "server.key").write_bytes(private)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "ca.pem", tmp_path / "server.key")
    server = ModelServer("direct")
    server.socket, server.url = context.wrap_socket(server.socket, server_side=True), server.url.replace("tp:", "tps:")
    with server:
        yield server


class Tunnel(BaseHTTPRequestHandler):
    def do_CONNECT(self):
        if self.headers.get("Proxy-Authorization") != f"Basic {b64encode(b'me:p@ss-word').decode()}":
            self.send_error(407)
            return
        self.server.tunnels += 1
        with socket.create_connection(self.server.leads_to) as far, suppress(OSError):
            self.send_response(200)
            self.end_headers()
            other = {far: self.connection, self.connection: far}
            while data := (source := select.select(other, [], [])[0][0]).recv(65536):
                other[source].sendall(data)

    def log_message(self, *_):
        pass


@pytest.fixture
def proxy(secure):
    """A proxy that leads to the secure server, and asks for a login."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Tunnel) as server:
        server.leads_to, server.tunnels, server.host = secure.server_address, 0, f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(params=["chat", "http"])
def ask(request, tmp_path):
    async def call_once(url, timeout=30, **environ):
        options = CHAT if request.param == "chat" else {"url": url}
        settings = {"connections": [Connection("id", "c", url)], "environ": environ, "timeout": timeout}
        async with opened(tmp_path, request.param, options, **settings) as call:
            return str((await call()).output)

    return call_once


@pytest.mark.parametrize("variable", CERTIFICATE_VARIABLES)
async def test_a_private_authority_is_trusted_if_a_variable_names_it(ask, secure, variable):
    assert "direct" in await ask(secure.url, **{variable: "ca.pem"})


async def test_an_untrusted_certificate_stops_the_run_with_its_cause(ask, secure):
    with pytest.raises(AbortRun, match=r"certificate that is not trusted: self.signed.*REQUESTS_CA_BUNDLE"):
        await ask(secure.url)


async def test_unreadable_certificates_are_named_only_if_they_were_needed(ask, secure):
    with pytest.raises(AbortRun, match=r"SSL_CERT_FILE names gone.pem.*No such file.*server.key.*no PEM certificate"):
        await ask(secure.url, SSL_CERT_FILE="gone.pem", CURL_CA_BUNDLE="server.key")
    assert "direct" in await ask(secure.url, SSL_CERT_FILE="ca.pem", REQUESTS_CA_BUNDLE="gone.pem")


async def test_a_proxy_gets_its_login_and_a_wrong_one_is_named_without_the_password(ask, secure, proxy):
    assert "direct" in await ask(secure.url, HTTPS_PROXY=f"me:p%40ss-word@{proxy.host}", SSL_CERT_FILE="ca.pem")
    assert proxy.tunnels == 1
    with pytest.raises(AbortRun, match=r"proxy in https_proxy answered 407.*login") as abort:
        await ask(secure.url, https_proxy=f"http://me:mistaken@{proxy.host}")
    assert "mistaken" not in str(abort.value)


async def test_plain_http_goes_through_its_proxy_unless_the_host_is_exempt(ask, server):
    server.script = ["direct"]
    with ModelServer("proxied", "proxied", Response(407, "<html>Who?</html>")) as proxy:
        address = proxy.url.removesuffix("/v1")
        assert "proxied" in await ask(server.url, HTTP_PROXY=address)
        assert "proxied" in await ask(server.url, all_proxy=address)
        assert "direct" in await ask(server.url, HTTP_PROXY=address, NO_PROXY="a.test, 127.0.0.0/8")
        assert "direct" in await ask(server.url, all_proxy=address.replace("http", "socks"))
        with pytest.raises(AbortRun, match=r"407.*login in HTTP_PROXY"):
            await ask(server.url, HTTP_PROXY=address)


def test_the_projects_env_file_counts_and_a_connection_test_names_the_cause(tmp_path, secure, proxy):
    targets = [{"name": "bot", "kind": "chat", "options": CHAT}]
    write_suite(tmp_path, connections=[{"name": "c", "base_url": secure.url}], targets=targets).suites.apply(
        "suite.json"
    )
    for settings, said in [
        ("", "REQUESTS_CA_BUNDLE"),
        (f"HTTPS_PROXY=http://{proxy.host}", "login in HTTPS_PROXY"),
        (f"HTTPS_PROXY=http://me:p%40ss-word@{proxy.host}\nREQUESTS_CA_BUNDLE=ca.pem", "works"),
    ]:
        (tmp_path / ".env").write_text(settings)
        assert said in " ".join(cli(tmp_path, "connection", "test", "s", "c").out.split())
    assert proxy.tunnels == 1


@pytest.mark.parametrize(
    ("host", "exempt", "not_exempt"),
    [
        ("api.a.test", ["*", "a.test", ".a.test", "*.a.test", "x,API.A.TEST:80", "http://a.test"], ["pi.a.test"]),
        ("a.test:81", ["a.test", "x a.test:81"], ["a.test:80", "https://a.test", "a.test:x", ".", "[", ""]),
        ("10.1.2.3", ["10.1.2.3", "10.0.0.0/8", "10.1.2.3:80"], ["10.2.0.0/16", "::1"]),
        ("[::1]:81", ["::1", "[::1]", "[::1]:81"], ["127.0.0.1"]),
    ],
)
def test_no_proxy_takes_domains_ports_and_networks(tmp_path, host, exempt, not_exempt):
    for listed in exempt + not_exempt:
        route = find_route(f"http://{host}/v1", {"HTTP_PROXY": "p.test:1", "no_proxy": listed}, tmp_path)
        assert (route.proxy is None) == (listed in exempt), listed


@pytest.mark.parametrize(
    ("value", "said"), [("socks://p.test:1", "SOCKS"), ("socks5h://p.test", "SOCKS"), ("http://p.test:x", "no valid")]
)
def test_a_proxy_that_cannot_be_used_is_refused_unless_another_takes_precedence(tmp_path, value, said):
    with pytest.raises(Refused, match=f"all_proxy names .*{said}.*HTTP_PROXY"):
        find_route("http://a.test", {"all_proxy": value}, tmp_path)
    assert find_route("http://a.test", {"all_proxy": value, "HTTP_PROXY": "p.test"}, tmp_path).proxy == "http://p.test"

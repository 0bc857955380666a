"""Chooses the proxy and the trusted certificates for an endpoint, from the environment and the project's `.env`."""

import ipaddress
import os
import ssl
import urllib.request
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import SplitResult, urlsplit

from evaltrail.domain.errors import Refused
from evaltrail.engine.calls.models.endpoint import is_url

_REPLACING_CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR")
_ADDING_CERTIFICATES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
_LOOPBACK = "localhost,127.0.0.0/8,::1"


@dataclass(frozen=True)
class Route:
    """How requests reach one server."""

    proxy: str | None = field(repr=False)
    """The proxy's URL, which may hold a password."""
    proxy_source: str
    """Where the proxy was set, such as "HTTPS_PROXY"."""
    tls: ssl.SSLContext
    unreadable_certificates: list[str]
    """A sentence for each variable whose certificates could not be loaded."""

    @property
    def proxy_hint(self) -> str:
        if not self.proxy:
            return ""
        return f"Requests go through the proxy in {self.proxy_source}, unless NO_PROXY names the host."

    @property
    def proxy_login_hint(self) -> str:
        return f"Give the proxy's login in {self.proxy_source}, as in http://USER:PASSWORD@HOST:PORT."

    @property
    def certificate_hint(self) -> str:
        advice = "If a private authority signed it, name that authority's PEM file in REQUESTS_CA_BUNDLE."
        return " ".join(self.unreadable_certificates) or advice


def find_route(url: str, environ: Mapping[str, str], root: Path) -> Route:
    """Return the route to a URL. Raises Refused if it leads through a proxy that can't be used."""
    address = urlsplit(url)
    proxy, source = _proxy(address, environ)
    if "https" not in (address.scheme, urlsplit(proxy or "").scheme):
        return Route(proxy, source, ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), [])
    return Route(proxy, source, *_load_certificates(environ, root))


def _proxy(address: SplitResult, environ: Mapping[str, str]) -> tuple[str | None, str]:
    """Return the URL of the proxy for an address, or None if there is none, and where it is or would be set."""
    source, proxy = _variable(f"{address.scheme}_proxy", environ)
    if not proxy and (for_all := _variable("all_proxy", environ))[1]:
        source, proxy = for_all
    # Without variables, macOS takes proxies from its system settings.
    if not proxy and not urllib.request.getproxies_environment():
        proxy = urllib.request.getproxies().get(address.scheme, "")
        if proxy and urllib.request.proxy_bypass(address.hostname or ""):
            proxy = ""
        source = "the system's settings" if proxy else source
    if not proxy or _is_listed(address, _variable("no_proxy", environ)[1]):
        return None, source
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    if is_url(proxy):
        return proxy, source
    if _is_listed(address, _LOOPBACK):
        return None, source
    problem = "a SOCKS proxy, which is not supported" if proxy.lower().startswith("socks") else "no valid proxy"
    hint = f"Set {address.scheme.upper()}_PROXY to a URL like http://HOST:PORT, or add the server's host to NO_PROXY."
    raise Refused(f"{source} names {problem}.", hint)


def _variable(name: str, environ: Mapping[str, str]) -> tuple[str, str]:
    """Return a proxy variable's name and value. As in curl and urllib, its lowercase name comes first."""
    name = name if name in environ else name.upper()
    return name, environ.get(name, "").strip()


def _is_listed(address: SplitResult, hosts: str) -> bool:
    """True if a list in the format of NO_PROXY names the address, by its host, a parent domain or a network."""
    return any(_matches(address, entry) for entry in hosts.lower().replace(",", " ").split())


def _matches(address: SplitResult, entry: str) -> bool:
    host, port = address.hostname or "", address.port or (443 if address.scheme == "https" else 80)
    with suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry, strict=False)
    with suppress(ValueError):
        listed = urlsplit(entry if "://" in entry else f"//{entry}")
        domain = (listed.hostname or "").lstrip("*.")
        if listed.scheme in ("", "all", address.scheme) and listed.port in (None, port):
            return listed.hostname == "*" or f".{host}".endswith(f".{domain}")
    return False


def _load_certificates(environ: Mapping[str, str], root: Path) -> tuple[ssl.SSLContext, list[str]]:
    """Return a TLS context that trusts what the variables name, and a sentence for each that can't be read.

    An unreadable one is not refused, since the server's certificate may well be trusted without it.
    """
    import httpx2

    if any(environ.get(name) for name in _REPLACING_CERTIFICATES):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    else:
        context = httpx2.create_ssl_context(trust_env=False)
    names = {environ[name]: name for name in (*_REPLACING_CERTIFICATES, *_ADDING_CERTIFICATES) if environ.get(name)}
    unreadable = []
    for value, name in names.items():
        path = os.path.expanduser(value)
        path = path if os.path.exists(path) else os.path.join(root, path)
        try:
            context.load_verify_locations(**{"capath" if os.path.isdir(path) else "cafile": path})
        except OSError as error:
            reason = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
            unreadable.append(f"{name} names {value}, which can't be read: {reason}.")
    return context, unreadable

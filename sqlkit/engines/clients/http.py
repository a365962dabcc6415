"""The HTTP session of a link: its sign-in and its trust."""

import ssl
from importlib import import_module
from types import ModuleType

import requests

from sqlkit.engines.clients.base import Credentials
from sqlkit.errors import InputError


def web_session(credentials: Credentials) -> requests.Session:
    connection, session = credentials.connection, requests.Session()
    # sqlkit.toml alone says where a password goes and whom to trust; no proxy or .netrc does.
    session.trust_env = False
    session.verify = credentials.ca_file or ssl.get_default_verify_paths().cafile or True
    if connection.sign_in == "kerberos":
        library = kerberos_library("requests_kerberos")
        session.auth = library.HTTPKerberosAuth(
            library.DISABLED, service=kerberos_service(credentials), force_preemptive=True, send_cbt=False
        )
    elif credentials.password or connection.capabilities.hiveserver:
        # HiveServer2 wants some password even where it checks none.
        session.auth = (credentials.user.encode(), (credentials.password or "none").encode())  # type: ignore[assignment]
    return session


def scheme(credentials: Credentials) -> str:
    return "https" if credentials.connection.tls else "http"


def kerberos_service(credentials: Credentials) -> str:
    """Return the configured service name, or else the one that such a server usually has."""
    connection = credentials.connection
    if connection.capabilities.hiveserver:
        usual = "HTTP" if connection.transport == "http" else "hive"
    else:
        usual = "HTTP" if connection.engine == "presto" else connection.engine
    return connection.kerberos_service or usual


def kerberos_library(name: str) -> ModuleType:
    try:
        return import_module(name)
    except ImportError:
        raise InputError(
            'Kerberos needs an extra: install sqlkit again with pip install ".[kerberos]".'
        ) from None

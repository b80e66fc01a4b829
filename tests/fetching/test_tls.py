"""The TLS servers that every fetcher accepts, and what it says of those that it refuses."""

import ssl

import pytest
import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from celeriac.crawler.request import Request
from tests.fetching.calls import get, refusal
from tests.support.sites import plain
from tests.support.wires import drip

RSA = trustme.KeyType.RSA


@pytest.fixture(params=["http", "impersonate", "browser"])
def kind(request):
    return request.param


@pytest.fixture
def serve(site):
    def serve(certificate, **settings):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.set_ciphers(settings.pop("ciphers", "DEFAULT"))
        certificate.configure_cert(context)
        for name, value in settings.items():
            setattr(context, name, value)
        return site({"/": plain("secret")}, host="127.0.0.1", tls=context)

    return serve


@pytest.fixture(scope="module")
def rsa_certificate(authority):
    return authority.issue_cert("127.0.0.1", key_type=RSA)


def test_rsa_key_exchange(make, serve, rsa_certificate, bundle):
    web = serve(rsa_certificate, ciphers="AES128-GCM-SHA256", maximum_version=ssl.TLSVersion.TLSv1_2)
    assert get(make(ca_bundle=bundle), web.url).body == b"secret"


def test_a_host_name_with_an_underscore(make, serve, authority, bundle, names):
    web, names["my_shop.site.test"] = serve(authority.issue_cert("*.site.test")), ["127.0.0.1"]
    assert get(make(ca_bundle=bundle), f"https://my_shop.site.test:{web.port}/").body == b"secret"


def test_an_authority_that_strict_checking_refuses(make, serve, authority, tmp_path):
    """Its basic constraints are not marked critical, and it states no key usage."""
    usual = x509.load_pem_x509_certificate(authority.cert_pem.bytes())
    key = serialization.load_pem_private_key(authority.private_key_pem.bytes(), None)
    dates = usual.not_valid_before_utc, usual.not_valid_after_utc
    builder = x509.CertificateBuilder(usual.issuer, usual.subject, usual.public_key(), usual.serial_number, *dates)
    lax = builder.add_extension(x509.BasicConstraints(True, None), critical=False).sign(key, hashes.SHA256())
    (bundle := tmp_path / "lax.pem").write_bytes(lax.public_bytes(serialization.Encoding.PEM))
    assert get(make(ca_bundle=str(bundle)), serve(authority.issue_cert("127.0.0.1")).url).body == b"secret"


def test_a_body_that_ends_without_close_notify(make, wire, tls, bundle):
    def server(head):
        def answer(sock):
            with tls.wrap_socket(sock, server_side=True) as secured:
                secured.recv(1 << 16)
                secured.sendall(b"HTTP/1.0 200 OK\r\n" + head + b"\r\nwhole")

        return f"https://127.0.0.1:{wire(answer).port}/"

    fetcher = make(ca_bundle=bundle)
    assert get(fetcher, server(b"")).body == b"whole"
    assert refusal(fetcher, server(b"Content-Length: 9\r\n")).reason == "connection"


def test_an_insecure_connection_serves_no_checked_request(fetcher, serve, authority):
    web = serve(authority.issue_cert("other.test"))
    assert get(fetcher, web.url, insecure=True).body == b"secret"
    error = refusal(fetcher, web.url)
    assert (error.reason, "--insecure" in str(error), len(web.visits)) == ("tls", True, 1)


@pytest.mark.filterwarnings("ignore:ssl.TLSVersion")
def test_old_tls_needs_insecure(make, serve, rsa_certificate, bundle):
    old = ssl.TLSVersion.TLSv1
    web = serve(rsa_certificate, ciphers="AES128-SHA:@SECLEVEL=0", minimum_version=old, maximum_version=old)
    fetcher = make(ca_bundle=bundle)
    assert "--insecure" in str(refusal(fetcher, web.url))
    assert get(fetcher, web.url, insecure=True).body == b"secret"


def test_insecure_still_checks_the_proxy(fetcher, site, proxy, tls):
    web = site(tls=tls)
    request = Request(web.url, proxy=f"https://{proxy(web, tls=tls).address}")
    assert refusal(fetcher, request, insecure=True).reason == "proxy"


def test_a_missing_intermediate_certificate_is_named(make, serve, authority, bundle):
    whole = authority.create_child_ca().issue_cert("127.0.0.1")
    alone = trustme.LeafCert(whole.private_key_pem.bytes(), whole.cert_chain_pems[0].bytes(), [])
    fetcher = make(ca_bundle=bundle)
    assert get(fetcher, serve(whole).url).body == b"secret"
    assert "intermediate" in str(refusal(fetcher, serve(alone).url))
    assert "intermediate" not in str(refusal(fetcher, serve(authority.issue_cert("other.test")).url))


@pytest.mark.parametrize(
    ("script", "reason", "timeout"),
    [(b"HTTP/1.1 400 Bad Request\r\n\r\n", "tls", 60), (b"", "connection", 60), (drip(b"", b""), "timeout", 0.3)],
    ids=["answers", "hangs-up", "waits"],
)
def test_a_server_without_tls_gets_a_hint(fetcher, wire, script, reason, timeout):
    port = wire(script).port
    error = refusal(fetcher, f"https://127.0.0.1:{port}/", timeout=timeout)
    assert error.reason == reason
    assert f"try http://127.0.0.1:{port}" in str(error)

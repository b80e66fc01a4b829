"""A fetcher with Chrome's TLS fingerprint, headers and HTTP/2, on curl_cffi's build of libcurl."""

"""HTTP on libcurl, for the two fetchers that reach it through different bindings: `http` and `impersonate`.

Options are named by pycurl's constants, which are libcurl's own numbers and so suit either binding.
"""

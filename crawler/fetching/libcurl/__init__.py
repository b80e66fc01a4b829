"""HTTP on libcurl, for the two fetchers that reach it through different bindings: `http` and `impersonate`.

Options are named by pycurl's constants, which are libcurl's own numbers and so suit either binding.

libcurl was chosen over urllib3, which takes about four times the CPU for a request, quotes a URL again, has no deadline
for a whole request, and fails on chunks with bare newlines. Under gevent, `http` waits cooperatively, and `impersonate`
waits in a thread.
"""

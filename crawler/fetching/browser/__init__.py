"""The fetcher that draws pages in Chromium.

Playwright runs in a process of its own, because its event loop cannot share a thread with gevent or with Django's ORM.
For each page the worker hands that process a socket, and sends the document on it. The process sends back each
request that the page makes, which the worker answers, and at last `html`, `location` or `error`.
`fetcher`, `process` and `resources` are the worker's side; `server` and `tab` are the other.
"""

"""The fetchers that draw pages in Chromium: `fetcher` draws every page, and `auto` those that need it.

Playwright runs in a process of its own, because its event loop cannot share a thread with gevent or with Django's ORM.
For each page the worker hands that process a socket, and sends the document on it. The process sends back each
request that the page makes, which the worker answers, each action as it begins, and at last `html`, `location` or
`error`. `server`, `tab`, `network` and `actions` are that process's side, and the other modules the worker's.
"""

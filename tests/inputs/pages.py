from celeriac.crawler.request import Request
from celeriac.crawler.response import Response

URL = "https://shop.example/catalog/"


def page(body: str, content_type: str = "text/html", url: str = URL) -> Response:
    return Response(Request(url), headers={"Content-Type": f"{content_type}; charset=utf-8"}, body=body.encode())

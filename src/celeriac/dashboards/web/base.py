"""What the handlers of the Crawls page and of the API have in common."""

from flower.views import BaseHandler

from ..board import Board

_POLICY = "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"


class Handler(BaseHandler):  # type: ignore[misc]
    @property
    def board(self) -> Board:
        board: Board = self.application.board
        return board

    def set_default_headers(self) -> None:
        """Flower's would let any site read these, under FLOWER_UNAUTHENTICATED_API."""
        self.set_header("Content-Security-Policy", _POLICY)
        self.set_header("X-Content-Type-Options", "nosniff")
        self.set_header("Cache-Control", "no-store")

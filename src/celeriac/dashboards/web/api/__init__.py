"""The HTTP API. Each route is a plain function, whose signature says what it takes and what it answers."""

from . import crawls, dashboard, items, reports, schedules
from .route import Route

ROUTES: list[Route] = [*crawls.routes, *items.routes, *reports.routes, *schedules.routes, *dashboard.routes]

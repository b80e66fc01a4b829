"""How a function is declared as a route. The handler and the OpenAPI document both work from this."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import IO, Any, Literal, NamedTuple, TypeVar, get_type_hints

Method = Literal["GET", "POST", "DELETE"]
_Function = TypeVar("_Function", bound=Callable[..., object])


class CsvFile(NamedTuple):
    """An answer that is a download. The handler closes the file."""

    file: IO[bytes]
    name: str


@dataclass(frozen=True)
class Route:
    """The function names what it needs: `board`, `name`, the `crawl` of that name, `query`, `body`, `read_only`.

    The types of `query` and `body` are the models that check them.
    """

    method: Method
    path: str
    function: Callable[..., object]
    status: int

    @property
    def types(self) -> dict[str, Any]:
        return get_type_hints(self.function)


class Routes(list[Route]):
    def add(self, method: Method, path: str, status: int = 200) -> Callable[[_Function], _Function]:
        def register(function: _Function) -> _Function:
            self.append(Route(method, f"/api/{path}", function, status))
            return function

        return register

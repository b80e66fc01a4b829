"""Puts a Redis at a distance, with a relay that holds back what passes in either direction."""

import asyncio
import multiprocessing
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress


async def _pass_on(source: asyncio.StreamReader, target: asyncio.StreamWriter, seconds: float) -> None:
    loop = asyncio.get_running_loop()
    with suppress(OSError):
        while data := await source.read(1 << 20):
            loop.call_later(seconds, target.write, data)
    loop.call_later(seconds, target.close)


async def _relay(listener: socket.socket, port: int, seconds: float) -> None:
    async def join(near_in: asyncio.StreamReader, near_out: asyncio.StreamWriter) -> None:
        near_out.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        far_in, far_out = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(_pass_on(near_in, far_out, seconds), _pass_on(far_in, near_out, seconds))

    await (await asyncio.start_server(join, sock=listener)).serve_forever()


@contextmanager
def at_a_distance(url: str, round_trip: float) -> Iterator[str]:
    """Yields the URL by which the Redis at `url` is `round_trip` seconds away."""
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        port = int(url.rpartition(":")[2])
        process = multiprocessing.get_context("fork").Process(
            target=lambda: asyncio.run(_relay(listener, port, round_trip / 2))
        )
        process.start()
        try:
            yield f"redis://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            process.kill()
            process.join()

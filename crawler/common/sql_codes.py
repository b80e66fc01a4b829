"""What a database driver's error code says about waiting."""

# SQLITE_BUSY, LOCKED, NOMEM, IOERR, FULL and PROTOCOL.
_SQLITE = {5, 6, 7, 10, 13, 15}
# Connection lost, read-only during a failover, deadlock, out of room, locked, shut down, disk error.
_SQLSTATES = ("08", "25006", "40", "53", "55P03", "57", "58")


def is_transient(error: BaseException | None) -> bool | None:
    """Whether waiting may mend it, or None if it has no code."""
    if code := getattr(error, "sqlite_errorcode", None):
        return code & 0xFF in _SQLITE
    if state := getattr(error, "sqlstate", None) or getattr(error, "pgcode", None):
        return str(state).startswith(_SQLSTATES)
    return None

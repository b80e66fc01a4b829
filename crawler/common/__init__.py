"""Small helpers that every layer of the crawler uses: times, the log, compression, and what an exception means."""

"""The parse stage. `batch` goes over the fetched pages, and `page` decides what becomes of each."""

"""The crawler's own middlewares. They have the shape of a spider's: `(request, send, spider) -> response`."""

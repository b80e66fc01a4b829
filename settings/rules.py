"""The shape of a spec's extraction rules. The crawler checks their selectors."""

from celeriac.settings.model import Options


class Rule(Options):
    """One kind of item to take from the pages that it matches."""

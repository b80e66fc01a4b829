"""Runs the command line without the features that only warn. Its workers are forked, so they lack them too."""

import sys

from celeriac.cli import main
from celeriac.crawler.features import registry

# Without `--skip`, the first two do no more than warn.
WARNERS = {"Noindex", "Traps", "NotFollowed", "NeedsBrowser", "LoggedOut", "EmptyFields", "FewerItems"}

if __name__ == "__main__":
    if unknown := WARNERS - {feature.__name__ for feature in registry.FEATURES}:
        sys.exit(f"there is no feature {min(unknown)}")
    registry.FEATURES = tuple(feature for feature in registry.FEATURES if feature.__name__ not in WARNERS)
    sys.exit(main())

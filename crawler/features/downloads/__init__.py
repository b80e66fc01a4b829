"""`--files`: saves the files that `--download` matches or that a spider asks for, and gives an item for each."""

from .finding import MatchingDownloads, SpiderDownloads
from .saving import SavingFiles

__all__ = ["MatchingDownloads", "SavingFiles", "SpiderDownloads"]

"""A progress bar for work that turns out to be long."""

import sys

from tqdm import tqdm

QUIET_SECONDS = 1.5


def progress_bar(show: bool | None, title: str, unit: str, total: int | None = None) -> tqdm:
    """With `show=None`, the bar appears only in a terminal or notebook, and only after a wait."""
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return tqdm(
        desc=title,
        unit=f" {unit}",
        total=total,
        disable=not (watched if show is None else show),
        delay=0 if show else QUIET_SECONDS,
        leave=False,
    )

"""A progress bar for work that turns out to be long."""

import contextlib
import sys
from collections.abc import Callable, Iterator

from tqdm import tqdm

QUIET_SECONDS = 1.5


class _Bar(tqdm):
    # Python drops a Ctrl-C that lands in a finaliser. This one runs no Python, and the bar is closed by hand.
    __del__ = object.__sizeof__


@contextlib.contextmanager
def progress_bar(show: bool | None, title: str, unit: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Yields `advance(count)`. With `show=None`, the bar appears only in a terminal or notebook, after a wait."""
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    bars: list[tqdm] = []

    def advance(count: int) -> None:
        if not (watched if show is None else show):
            return
        if not bars:  # made on first use, since a small fit never advances and would pay a tenth more
            bars.append(_Bar(desc=title, unit=f" {unit}", total=total, delay=0 if show else QUIET_SECONDS, leave=False))
        bars[0].update(count)

    try:
        yield advance
    finally:
        for bar in bars:
            bar.close()

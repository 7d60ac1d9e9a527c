"""A progress bar for work that turns out to be long."""

import contextlib
import sys
from collections.abc import Callable, Iterator

from tqdm import tqdm

QUIET_SECONDS = 1.5


@contextlib.contextmanager
def progress_bar(show: bool | None, title: str, unit: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Yields `advance(count)`. With `show=None`, the bar appears only in a terminal or notebook, after a wait."""
    bars: list[tqdm] = []

    def advance(count: int) -> None:
        if not bars:  # made on first use, since a small fit never advances and would pay a tenth more
            watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
            hidden, delay = not (watched if show is None else show), 0 if show else QUIET_SECONDS
            bars.append(tqdm(desc=title, unit=f" {unit}", total=total, disable=hidden, delay=delay, leave=False))
        bars[0].update(count)

    try:
        yield advance
    finally:
        for bar in bars:
            bar.close()

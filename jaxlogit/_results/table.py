"""A table with lines above and below it, as terminal text or notebook HTML."""

import html
import unicodedata
from dataclasses import dataclass


@dataclass(frozen=True, repr=False)
class Summary:
    """What `Fit.summary` returns. Print it, or leave it as the last value of a notebook cell."""

    heading: list[str]
    header: list[str]
    rows: list[list[str]]  # each starts with a name
    notes: list[str]

    def __repr__(self) -> str:
        grid = [[_printable(cell) for cell in row] for row in [self.header, *self.rows]]
        widths = [max(map(_width, column)) for column in zip(*grid, strict=True)]
        lines = []
        for name, *cells in grid:
            numbers = [cell.rjust(width) for cell, width in zip(cells, widths[1:], strict=True)]
            lines.append("  ".join([name + " " * (widths[0] - _width(name)), *numbers]).rstrip())
        parts = [self.heading, lines, self.notes]
        return "\n\n".join("\n".join(map(_printable, part)) for part in parts if part)

    def _repr_html_(self) -> str:
        def row(cells: list[str], tag: str) -> str:
            numbers = "".join(f'<{tag} style="text-align:right">{html.escape(cell)}</{tag}>' for cell in cells[1:])
            return f'<tr><th style="text-align:left">{html.escape(cells[0])}</th>{numbers}</tr>'

        def paragraph(lines: list[str]) -> str:
            return f"<p>{'<br>'.join(map(html.escape, lines))}</p>" if lines else ""

        body = "".join(row(cells, "td") for cells in self.rows)
        table = f"<table><thead>{row(self.header, 'th')}</thead><tbody>{body}</tbody></table>"
        # The classes keep MathJax from typesetting names that hold dollar signs.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore">{paragraph(self.heading)}{table}{paragraph(self.notes)}</div>'
        )


def _printable(text: str) -> str:
    """`text` with control characters spelled out, so that a name cannot break a line or steer the terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def _width(text: str) -> int:
    return sum(0 if unicodedata.combining(char) else 1 + (unicodedata.east_asian_width(char) in "WF") for char in text)

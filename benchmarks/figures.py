"""A measured figure beside its target, and Markdown tables."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Figure:
    measure: str
    value: float
    form: str = "{:,.0f}"
    most: float | None = None
    """The target. A figure without one is only reported."""
    least: float | None = None

    @property
    def is_missed(self) -> bool:
        value = round(self.value, 6)
        return (self.most is not None and value > self.most) or (self.least is not None and value < self.least)

    def row(self) -> list[str]:
        bounds = (("at most", self.most), ("at least", self.least))
        target = ", ".join(f"{words} {self.form.format(bound)}" for words, bound in bounds if bound is not None)
        verdict = "**missed**" if self.is_missed else "met" if target else ""
        return [self.measure, self.form.format(self.value), target, verdict]


@dataclass
class Section:
    figures: list[Figure]
    details: list[str] = field(default_factory=list)

    def markdown(self) -> str:
        figures = table(("Measure", "Measured", "Target", ""), (figure.row() for figure in self.figures))
        return "\n\n".join([figures, *self.details])


SECONDS, RATIO = "{:,.1f} s", "{:.2f}"


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (heads, *rows)]
    return "\n".join([lines[0], "|---" * len(heads) + "|", *lines[1:]])

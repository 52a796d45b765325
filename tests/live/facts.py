"""The table: each fact of facts.yaml, beside what a probe saw."""

from dataclasses import dataclass
from fnmatch import fnmatchcase

import yaml

from tests.live.account import HERE, NotObserved

CONFIRMED, REFUTED, NOT_OBSERVED, NO_PROBE = "confirmed", "REFUTED", "not observed", "no probe"


@dataclass
class Row:
    probe: str | None
    question: str
    assumed: str
    seen: str = "the probe was not run"
    verdict: str = NOT_OBSERVED


class Table:
    def __init__(self):
        facts = yaml.safe_load((HERE / "facts.yaml").read_text())
        self.rows = {key: Row(None, *fact, NO_PROBE) for key, fact in facts.pop("no probe").items()}
        self.rows |= {key: Row(probe, *fact) for probe, own in facts.items() for key, fact in own.items()}

    def observe(self, probe, job):
        """Run a probe, which yields keys with what it saw, and return its rows. Only what it yields can confirm."""
        rows = {key: row for key, row in self.rows.items() if row.probe == probe.__name__}
        unseen, why = dict(rows), "the probe did not get to it"
        try:
            for key, seen in probe(job):
                row = unseen.pop(key)
                row.seen = str(seen)
                if isinstance(seen, NotObserved):
                    row.verdict = NOT_OBSERVED
                else:
                    row.verdict = CONFIRMED if fnmatchcase(row.seen, row.assumed) else REFUTED
        except NotObserved as error:
            why = str(error)
        except Exception as error:
            why = f"the probe failed: {type(error).__name__}: {error}"
        for row in unseen.values():
            row.seen, row.verdict = why, NOT_OBSERVED
        return rows

    def markdown(self):
        order = [REFUTED, NOT_OBSERVED, CONFIRMED, NO_PROBE]
        verdicts = [row.verdict for row in self.rows.values()]
        lines = [", ".join(f"{verdicts.count(each)} {each}" for each in order) + ".", ""]
        lines += ["| Verdict | Fact | Question | Assumed | Seen, or why not |", "|---|---|---|---|---|"]
        for key, row in sorted(self.rows.items(), key=lambda each: order.index(each[1].verdict)):
            cells = (row.verdict, key, row.question, f"`{row.assumed}`", row.seen)
            lines.append("| " + " | ".join(" ".join(cell.replace("|", "/").split()) for cell in cells) + " |")
        return "\n".join(lines)

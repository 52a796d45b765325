"""The comparison as tables."""

from benchmarks.comparison.contest import Comparison
from benchmarks.comparison.situations import SITUATIONS, Finding
from benchmarks.figures import Figure, Section, table

_REASON = "Names the stopped task's reason"


def score(comparison: Comparison, tool: str) -> tuple[int, int]:
    """The situations that the tool got right, and those that it has a command for."""
    grades = [row[tool].grade for row in comparison.findings.values() if tool in row]
    return grades.count("right"), len(grades)


def section(comparison: Comparison) -> Section:
    tools = list(comparison.versions)
    verdicts = [[title, *(_verdict(row.get(tool)) for tool in tools)] for title, row in comparison.findings.items()]
    for title, row in comparison.findings.items():
        if any(each.names_reason is not None for each in row.values()):
            answers = ("yes" if row[tool].names_reason else "no" for tool in tools)
            verdicts.append([f"{_REASON}: {title.partition(',')[0].lower()}", *answers])
    timed = (situation.title for situation in SITUATIONS if situation.is_timed)
    speeds = [[title, *(_speed(comparison.findings[title].get(tool)) for tool in tools)] for title in timed]
    right, tried = score(comparison, "Ebbtide")
    versions = "; ".join(f"{name} {version}" for name, version in comparison.versions.items())
    return Section(
        [
            Figure(f"Situations in which Ebbtide is right, of {tried}", right, least=len(SITUATIONS)),
            Figure("The sandbox's worst delay while a lag was measured", comparison.worst_delay or 0, "{:.2f} s"),
        ],
        [
            table(("Grade (exit status)", *tools), verdicts),
            table(("Lag to the tool's exit, and ECS calls", *tools), speeds),
            f"Versions: {versions}." + "".join(f" Skipped {name}: {why}." for name, why in comparison.skipped.items()),
        ],
    )


def _verdict(finding: Finding | None) -> str:
    if finding is None:
        return "no command"
    grade = f"**{finding.grade}**" if finding.grade == "wrong" else finding.grade
    return f"{grade} ({', '.join(map(str, finding.statuses))})" + (f": {finding.remark}" if finding.remark else "")


def _speed(finding: Finding | None) -> str:
    return f"{finding.lag:.1f} s, {finding.calls}" if finding and finding.lag is not None else "-"

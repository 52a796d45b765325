"""The comparison as tables."""

from statistics import mean

from benchmarks.comparison.contest import Comparison
from benchmarks.comparison.situations import GRADED, SITUATIONS, SLOW_UPDATES, Finding
from benchmarks.figures import SECONDS, Figure, Section, table

_REASON = "Names the stopped task's reason"


def score(comparison: Comparison, tool: str) -> tuple[int, int]:
    """The situations that the tool got right, and those that it has a command for."""
    grades = [row[tool].grade for row in map(comparison.findings.__getitem__, GRADED) if tool in row]
    return grades.count("right"), len(grades)


def section(comparison: Comparison) -> Section:
    tools = list(comparison.versions)
    verdicts = [
        [title, *(_verdict(row.get(tool)) for tool in tools)]
        for title, row in comparison.findings.items()
        if title in GRADED
    ]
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
            Figure(f"Situations in which Ebbtide is right, of {tried}", right, least=len(GRADED)),
            *_against_terraform(comparison),
            Figure("The sandbox's worst delay while a lag was measured", comparison.worst_delay or 0, "{:.2f} s"),
        ],
        [
            table(("Grade (exit status)", *tools), verdicts),
            table(("Lag, time beyond ECS's, and ECS calls", *tools), speeds),
            f"Versions: {versions}." + "".join(f" Skipped {name}: {why}." for name, why in comparison.skipped.items()),
        ],
    )


def _against_terraform(comparison: Comparison) -> list[Figure]:
    rows = [comparison.findings[each.title] for each in SLOW_UPDATES]
    ours, theirs = (
        [lag for row in rows if tool in row and (lag := row[tool].lag)] for tool in ("Ebbtide", "Terraform")
    )
    if len(ours) < len(rows) or len(theirs) < len(rows):
        return []
    return [
        Figure("Ebbtide's lag after a 120 s rollout, against Terraform's", ours[0], SECONDS, theirs[0]),
        Figure(f"The same as the mean of {len(rows)} rollouts of about that length", mean(ours), SECONDS, mean(theirs)),
    ]


def _verdict(finding: Finding | None) -> str:
    if finding is None:
        return "no command"
    grade = f"**{finding.grade}**" if finding.grade == "wrong" else finding.grade
    return f"{grade} ({', '.join(map(str, finding.statuses))})" + (f": {finding.remark}" if finding.remark else "")


def _speed(finding: Finding | None) -> str:
    return (
        "-"
        if finding is None or finding.lag is None
        else f"{finding.lag:.1f} s, {finding.overhead:.1f} s, {finding.calls}"
    )

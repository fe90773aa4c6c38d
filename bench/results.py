"""What a run measured, as a Markdown table and a chart."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

from jobs import Job

MEGABYTE = 1_000_000


@dataclass
class Measurement:
    name: str
    seconds: float  # of the fastest run
    peak_bytes: int  # of the hungriest run


@dataclass
class Timed:
    whole: Measurement
    warm: Measurement  # without starting Python or the JVM, or importing libraries


@dataclass
class Result:
    job: Job
    case: str
    interface: str
    ours: Measurement
    peer: Measurement
    warm: Measurement | None  # the fastest peer without its start-up

    @property
    def ratio(self) -> float:
        return self.peer.seconds / self.ours.seconds

    @property
    def warm_ratio(self) -> float:
        return (self.warm or self.peer).seconds / self.ours.seconds

    @property
    def met(self) -> bool:
        return self.ratio >= self.job.target


def times(ratio: float) -> str:
    return f"{ratio:.{0 if ratio >= 10 else 2 if ratio < 2 else 1}f}x"


def row(result: Result) -> str:
    job, ours, peer, warm = result.job, result.ours, result.peer, result.warm
    ratio = times(result.ratio) if result.met else f"**{times(result.ratio)}**"
    warm_name = f"{warm.name} " if warm and not warm.name.startswith(peer.name) else ""
    cells = [
        job.title,
        result.case + ("" if result.interface == "command" else f" ({result.interface})"),
        f"{ours.seconds:.3g} s",
        f"{ours.peak_bytes / MEGABYTE:.0f} MB",
        f"{peer.name} {peer.seconds:.3g} s"
        + (f", warm {warm_name}{warm.seconds:.3g} s" if warm else ""),
        ratio + (f", warm {times(result.warm_ratio)}" if warm else ""),
        f"{job.target:g}x; {job.stretch:g}x",
    ]
    return f"| {' | '.join(cells)} |"


def of_job(results: Sequence[Result], job: Job) -> list[Result]:
    return [result for result in results if result.job is job]


def table(results: Sequence[Result]) -> str:
    """Ratios that miss their target are bold."""
    head = ["| Job | Input | icetow | Memory | Fastest peer | Ratio | Target; stretch |"]
    rows = [row(result) for job in Job for result in of_job(results, job)]
    return "\n".join([*head, "|---" * 7 + "|", *rows, ""])


def chart(results: Sequence[Result]) -> str:
    """A line for each job: a dot for each input, a ring for its warm peer and a bar at the target,
    on a log scale."""
    jobs = [job for job in Job if of_job(results, job)]
    ratios = [1, *(result.ratio for result in results), *(job.target for job in jobs)]
    ratios += [result.warm_ratio for result in results if result.warm]
    low, high = min(ratios) / 1.3, max(ratios) * 1.3
    left, width, top, step = 270, 820, 44, 24
    bottom = top + step * len(jobs)

    def x(ratio: float) -> int:
        return round(left + (width - left - 10) * math.log(ratio / low, high / low))

    def text(at: int, y: int, anchor: str, words: str) -> str:
        return f'<text x="{at}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'

    def line(at: int, y1: int, y2: int, style: str) -> str:
        return f'<line x1="{at}" x2="{at}" y1="{y1}" y2="{y2}" {style}/>'

    legend = (
        "Times as fast as the fastest peer. A dot is one input, a ring the same without the "
        "peer's start-up, and a bar the target."
    )
    shapes = ['<rect width="100%" height="100%" fill="white"/>', text(10, 22, "start", legend)]
    for tick in (digit * 10**power for power in range(-1, 4) for digit in (1, 2, 5)):
        if low <= tick <= high:
            shapes.append(line(x(tick), top, bottom, 'stroke="#ddd"'))
            shapes.append(text(x(tick), bottom + 16, "middle", f"{tick:g}x"))
    for index, job in enumerate(jobs):
        y = top + step * index + step // 2
        shapes.append(text(left - 8, y + 4, "end", job.title))
        shapes.append(line(x(job.target), y - 9, y + 9, 'stroke="black" stroke-width="2"'))
        for result in of_job(results, job):
            colour = "#0072b2" if result.met else "#d55e00"
            shapes.append(
                f'<circle cx="{x(result.ratio)}" cy="{y}" r="5" fill="{colour}" opacity=".7"/>'
            )
            if result.warm:
                at = x(result.warm_ratio)
                shapes.append(f'<circle cx="{at}" cy="{y}" r="3" fill="none" stroke="#555"/>')
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{bottom + 26}" '
        'font-family="sans-serif" font-size="13">'
    )
    return "\n".join([opening, *shapes, "</svg>", ""])

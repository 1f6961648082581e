"""What is logged about a pass: each change, each new problem, and nothing if it was quiet."""

from __future__ import annotations

import logging

from opnsense_lb.collection import Failure, Problem, Summary, listed, to_plain
from opnsense_lb.loop.logs import ProblemLog, log
from opnsense_lb.terminal import tally


class Journal:
    def __init__(self) -> None:
        self._problem_log = ProblemLog()
        self._problems: set[Problem] = set()

    def record(self, summary: Summary, failure: Failure | None, seconds: float) -> None:
        if summary.comparison and (differences := summary.comparison.differences):
            changes = listed(differences, between="; ")
            self._problem_log.report("settings", f"The settings have changed: {changes}.", logging.INFO)
        for step in summary.changes:
            log.info(str(step), extra={"fields": to_plain(step)})
        for change in summary.exposures:
            log.info(str(change), extra={"fields": {"reason": "ExposureChanged", **to_plain(change)}})
        problems = summary.own_problems()
        for problem in problems:
            if problem not in self._problems:
                log.warning(str(problem), extra={"fields": {"service": problem.service, "reason": problem.reason}})
        # A failed pass may not have come as far as the problems that still stand.
        self._problems = set(problems) | (self._problems if failure or summary.pause else set())
        if summary.pause:
            self._problem_log.report("pause", str(summary.pause))
        elif not failure:
            self._problem_log.resolve("pause", "Resumed.")
        if failure:
            self._problem_log.report("pass", f"The pass failed. {failure.message}", logging.ERROR, failure=failure.kind)
        elif not summary.pause:
            self._problem_log.resolve("pass", "Passes succeed again.")
        log.debug(
            f"The pass {'failed' if failure else 'completed'} after {seconds:.1f} s: {tally(summary)}.",
            extra={"fields": {"seconds": round(seconds, 3), "changes": len(summary.changes), "saves": summary.saves}},
        )

"""The result of comparing defences: its verdict, its page and its JSON."""

import importlib
import json
import shlex
from dataclasses import asdict, dataclass
from pathlib import Path

from embleak.comparison import Findings, Setting
from embleak.files import PathLike, write_together
from embleak.options import COMPARISON_FILES
from embleak.report.audit import FORMAT_VERSION
from embleak.report.pages import render
from embleak.report.paper import Chart
from embleak.report.wording import percent
from embleak.stats import Risk

_OUTPUTS = {"tokens": "release.safetensors", "words": "release.txt"}
_TASKS = {"labels": "Labels right", "neighbours": "Neighbours kept"}


def flags(**options: object) -> list[str]:
    """As a command line takes them. None and False are left out."""
    found = []
    for name, value in options.items():
        if value is not None and value is not False:
            found += [f"--{name.replace('_', '-')}", *[str(value)] * (value is not True)]
    return found


@dataclass(frozen=True, repr=False)
class Comparison:
    findings: Findings

    @property
    def chosen(self) -> Setting | None:
        """None is an answer too: no defence was shown to be under the limit."""
        return self.findings.chosen

    @property
    def risk(self) -> Risk | None:
        """The chosen defence's, on the text that it was not chosen on."""
        if not (self.chosen and self.findings.choice):
            return None
        risks = [tested.risk for tested in self.findings.choice.confirmations.values()]
        return max(filter(None, risks), key=lambda risk: risk.high)

    @property
    def command(self) -> str | None:
        """That writes the chosen release. Words in capitals stand for the owner's files."""
        if self.chosen is None:
            return None
        ending = ["--defence", self.chosen.defence, "-o", _OUTPUTS[self.findings.kind]]
        return shlex.join(["embleak", *self.findings.command, *ending])

    @property
    def task(self) -> str:
        return _TASKS[self.findings.task]

    @property
    def verdict(self) -> str:
        findings, limit = self.findings, percent(self.findings.max_risk)
        if findings.choice is None:
            return f"None of these defences was shown to keep the risk under {limit}."
        setting, risk = findings.choice.setting, self.risk
        if risk is None:
            return (
                f"None of these: {setting.defence} seemed to keep the risk under {limit}, and a "
                "second test did not confirm it."
            )
        other = findings.alternative_usefulness
        merit = "not shown to be more useful than"
        if setting.usefulness.low > other.high or setting.usefulness.high < other.low:
            merit = f"{'more' if setting.usefulness.value > other.value else 'less'} useful than"
        return (
            f"The most useful defence under a risk of {limit} is {setting.defence}. On fresh text, "
            f"this attack's risk was {percent(risk.value)}, and at most {percent(risk.high)}. "
            f"It is {merit} {findings.alternative}: {percent(setting.usefulness.value)} against "
            f"{percent(other.value)}."
        )

    def save(self, folder: PathLike) -> None:
        """Write report.html and report.json. Neither holds any of the text, or a label."""
        head = {"format_version": FORMAT_VERSION, "verdict": self.verdict}
        ending = {"risk": self.risk and asdict(self.risk), "command": self.command}
        ending["kind"] = f"{self.findings.kind} comparison"
        content = json.dumps(head | asdict(self.findings) | ending, indent=2, allow_nan=False)
        pages = self._render("comparison.html", chart=self._chart()), content + "\n"
        paths = [Path(folder, name) for name in COMPARISON_FILES]
        write_together(dict(zip(paths, pages, strict=True)), private=())

    def _chart(self) -> Chart:
        from embleak.report import charts  # slow to import

        findings = self.findings
        points = {
            s.defence: (s.usefulness, s.tested.risk) for s in findings.settings if s.tested.risk
        }
        alternative = findings.alternative, findings.alternative_usefulness
        return charts.trade_off(points, alternative, findings.max_risk, self.task)

    def _render(self, template: str, **more: object) -> str:
        wording = importlib.import_module(f"embleak.report.{self.findings.kind}")
        return render(template, result=self, findings=self.findings, wording=wording, **more)

    def __repr__(self) -> str:
        return f"<Comparison: {self.verdict}>"

    def _repr_html_(self) -> str:
        return self._render("settings.html")

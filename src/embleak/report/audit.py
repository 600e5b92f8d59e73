"""The result of any audit, and its three files. The report is made from the findings alone."""

import importlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar, Protocol

from embleak.files import PathLike, write_together
from embleak.options import AUDIT_FILES
from embleak.report.pages import render
from embleak.stats import Risk

FORMAT_VERSION = 1


class AnyFindings(Protocol):
    __dataclass_fields__: ClassVar[dict[str, Any]]
    kind: ClassVar[str]  # names the module beside this one, and the templates, that describe it

    @property
    def risk(self) -> Risk | None: ...
    @property
    def inconclusive(self) -> str | None: ...
    @property
    def signature(self) -> str: ...


@dataclass(frozen=True, repr=False)
class Audit[FindingsT: AnyFindings, EvidenceT]:
    findings: FindingsT  # numbers only, which can be passed on
    evidence: EvidenceT  # private

    @property
    def risk(self) -> Risk | None:
        return self.findings.risk

    @property
    def wording(self) -> ModuleType:
        return importlib.import_module(f"embleak.report.{self.findings.kind}")

    @property
    def verdict(self) -> str:
        if self.risk is None:
            return f"This audit is inconclusive: {self.findings.inconclusive}."
        return str(self.wording.verdict(self.findings, self.risk))

    def save(self, folder: PathLike) -> None:
        """Write report.html, report.json and the private evidence.html."""
        kind = self.findings.kind
        head = {
            "format_version": FORMAT_VERSION,
            "kind": kind,
            "verdict": self.verdict,
            "signature": self.findings.signature,
        }
        contents = (
            self._render(f"{kind}/report.html"),
            json.dumps(head | asdict(self.findings), indent=2, allow_nan=False) + "\n",
            self._render(f"{kind}/evidence.html", evidence=self.evidence),
        )
        paths = [Path(folder, name) for name in AUDIT_FILES]
        write_together(dict(zip(paths, contents, strict=True)), private=paths[-1:])

    def _render(self, template: str, **private: object) -> str:
        return render(
            template, findings=self.findings, verdict=self.verdict, wording=self.wording, **private
        )

    def __repr__(self) -> str:
        return f"<Audit: {self.verdict}>"

    def _repr_html_(self) -> str:
        return self._render("notebook.html")

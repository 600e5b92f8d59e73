"""Write an audit's three files. The report is rendered from the findings alone."""

import json
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from embleak.files import whole_file
from embleak.options import AUDIT_FILES
from embleak.report import wording
from embleak.tokens.results import Audit, Findings
from embleak.tokens.scores import RISK_MEASURES

FORMAT_VERSION = 1

# Beyond these a page is slow to open. report.json lists every document.
_DOCUMENTS_SHOWN = 100
_SEQUENCES_SHOWN = 5000

_templates = Environment(
    loader=PackageLoader("embleak.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= {"percent": wording.percent, "count": "{:,}".format}
_templates.globals |= {"wording": wording, "risk_measures": RISK_MEASURES}


def write_audit(audit: Audit, folder: Path) -> None:
    contents = (_report(audit.findings), _json(audit.findings), _evidence(audit))
    # All three are written before any replaces an older one, so a full disk leaves no mixture.
    with ExitStack() as files:
        for name, content, private in zip(AUDIT_FILES, contents, (False, False, True), strict=True):
            draft = files.enter_context(whole_file(folder / name, private=private))
            draft.write_text(content, encoding="utf-8")


def notebook_view(findings: Findings) -> str:
    return _templates.get_template("notebook.html").render(findings=findings)


def _json(findings: Findings) -> str:
    head = {
        "format_version": FORMAT_VERSION,
        "kind": "tokens",
        "verdict": wording.verdict(findings),
        "signature": findings.signature,
    }
    return json.dumps(head | asdict(findings), indent=2, allow_nan=False) + "\n"


def _report(findings: Findings) -> str:
    documents = findings.scores.documents
    exposed = sorted(documents, key=lambda d: (-d.rates["token_accuracy"], -d.longest_run))
    return _templates.get_template("report.html").render(
        findings=findings, documents=exposed[:_DOCUMENTS_SHOWN]
    )


def _evidence(audit: Audit) -> str:
    comparisons = audit.evidence.comparisons
    differing = [c for c in comparisons if not c.exact]
    exact = [c for c in comparisons if c.exact]
    return _templates.get_template("evidence.html").render(
        findings=audit.findings,
        groups={"differing": differing, "exact": exact},
        shown=_SEQUENCES_SHOWN,
        names=audit.evidence.document_names,
    )

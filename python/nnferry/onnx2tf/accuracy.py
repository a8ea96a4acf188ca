"""onnx2tf's accuracy checks: a verification, which is judged by its thresholds too."""

from pathlib import Path

from ..errors import VerificationError
from ..plan import make_plan
from ..settings import settings_of
from ..verification.check import Check
from ..verification.request import Request
from ..verification.summary import summary_text
from ..verification.wiring import source_settings
from .inputs import chosen_inputs
from .reports import Report, accuracy_report, error_report, verdict, write_reports

CHECK = "check_onnx_tf_outputs_elementwise_close"


def differs(result: Report) -> bool:
    return bool(result["exercised"] and not result["passed"])


def check_accuracy(request: Report) -> str:
    """Does what `nnferry_onnx2tf` asks for, writes the reports, and returns a summary.

    A file that fails nnferry's own verification is a VerificationError, and so with -efot is one that misses onnx2tf's
    thresholds."""
    flags, source, settings = (
        request["flags"],
        Path(request["source"]),
        settings_of({name: texts for name, texts in request["options"].items() if texts}),
    )
    close = float(flags[f"{CHECK}_rtol"]), float(flags[f"{CHECK}_atol"])
    bounds = (float(flags["eval_rtol"]), float(flags["eval_atol"])) if flags["eval_with_onnx"] else close
    count = int(flags["eval_num_samples"]) if flags["eval_with_onnx"] else 1
    chosen = list(chosen_inputs(make_plan(source, source_settings(settings)), request, count))
    checks = [
        Check(
            source,
            Path(request["converted"]),
            [*settings, ("seed", str(k))],
            Request(
                inputs or None, samples=1 if inputs else count, layers=flags[f"{CHECK}_full"] and not k, bounds=close
            ),
        )
        for k, inputs in enumerate(chosen if chosen[0] else chosen[:1])
    ]
    results = [check.result() for check in checks]
    worst = min(results, key=lambda result: (not differs(result), not result["passed"]))
    report = accuracy_report(request, checks, *bounds)
    report["evaluation_pass"] &= not differs(worst)
    reports = {"accuracy": report}
    if flags[f"{CHECK}_full"]:
        reports["op_error"] = error_report(request, results[0]["layers"], *close)
    write_reports(request["prefix"], reports)
    summary = f"{summary_text(worst)}\n  {verdict(report)}"
    if differs(worst) or (flags["eval_fail_on_threshold"] and not report["evaluation_pass"]):
        raise VerificationError(summary, worst)
    return "" if flags["non_verbose"] or flags["verbosity"] in ("warn", "error") else summary + "\n"

"""The figures of a verification, under onnx2tf's field names and thresholds."""

import csv
import io
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..runtimes import Array
from ..verification import compare
from ..verification.check import Check

Report = dict[str, Any]
Pairs = Sequence[tuple[Array, Array]]  # what LiteRT gave, and what ONNX Runtime did

THRESHOLDS = {"max_abs": 0.05, "mean_abs": 0.005, "rmse": 0.006, "cosine_similarity": 0.999}
METRICS = ("max_abs", "ref_max_abs", "ref_rms", "mean_abs", "rmse")
TOP_ERRORS = 30


def metrics_of(pairs: Pairs) -> Report:
    """Over all their elements together."""
    got, want = (np.concatenate([np.ravel(x) for x in side], dtype=float) for side in zip(*pairs))
    return with_their_names(compare.float_figures(got, want))


def with_their_names(found: compare.Figures) -> Report:
    """Figures are null where the two cannot be compared."""
    is_exact = found["error"] == 0
    cosine = found.get("cosine", 1.0 if is_exact else None)
    return {**{key: found.get(key, 0.0 if is_exact else None) for key in METRICS}, "cosine_similarity": cosine}


def judgement(metrics: Report, rtol: float) -> Report:
    largest, rms = metrics["ref_max_abs"] or 0, metrics["ref_rms"] or 0
    limits = THRESHOLDS | {
        "max_abs": max(THRESHOLDS["max_abs"], max(rtol, 2e-3) * largest),
        "mean_abs": max(THRESHOLDS["mean_abs"], 2.5e-5 * largest),
        "rmse": max(THRESHOLDS["rmse"], rtol * rms, 6.25e-5 * largest),
    }
    checks = {key: metrics[key] is not None and metrics[key] <= limit for key, limit in limits.items()}
    is_faint = largest <= limits["max_abs"] / 100 and rms <= limits["rmse"] / 100
    checks["cosine_similarity"] = is_faint or (metrics["cosine_similarity"] or 0) >= limits["cosine_similarity"]
    return {
        "pass": all(checks.values()),
        "checks": checks,
        "effective_thresholds": limits,
        "cosine_similarity_bypassed_for_low_energy": is_faint,
    }


def closeness(pairs: Pairs, rtol: float, atol: float) -> Report:
    matched = sum(np.allclose(got, want, rtol, atol, equal_nan=True) for got, want in pairs)
    return {"matched": matched, "total": len(pairs), "pass": matched == len(pairs)}


def alignment(moved: int, total: int) -> Report:
    return {"identity": total - moved, "transpose": moved, "reshape": 0}


def output_report(port: Report, pairs: Pairs, rtol: float, atol: float) -> Report:
    metrics = metrics_of(pairs)
    return {
        "tflite_output_name": port["name"],
        "status": "compared",
        "reason": "",
        "allclose": closeness(pairs, rtol, atol),
        "metric_threshold_judgement": judgement(metrics, rtol),
        "layout_alignment": alignment(len(pairs) * port["channels_last"], len(pairs)),
        **metrics,
    }


def accuracy_report(request: Report, checks: Sequence[Check], rtol: float, atol: float) -> Report:
    wiring, flags = checks[0].wiring, request["flags"]
    runs = [list(zip(got, want)) for check in checks for got, (_, want) in zip(check.results, check.runs)]
    skipped, outputs, pooled = {}, {}, []
    for port, source, pairs in zip(wiring.outputs, wiring.source.outputs, zip(*runs)):
        if source["random"] or any(np.shape(got) != np.shape(want) for got, want in pairs):
            skipped[port["name"]] = "nondeterministic" if source["random"] else "shape_mismatch"
        else:
            outputs[port["name"]] = output_report(port, pairs, rtol, atol)
            pooled += pairs
    overall = metrics_of(pooled or [(np.zeros(0), np.zeros(0))])
    is_quantized = flags["eval_target_tflite"].startswith("full_") and flags["output_quant_dtype"] != "float32"
    return {
        "schema_version": 1,
        "seed": 0,
        "num_samples": len(runs),
        "rtol": rtol,
        "atol": atol,
        "compare_mode": "dequant" if is_quantized else "raw",
        "has_quantized_outputs": is_quantized,
        "inputs_source": "custom_input_op_name_np_data_path" if request["samples"] else "seeded_random",
        "onnx_input_names": [port["name"] for port in wiring.inputs],
        "onnx_output_names": [port["name"] for port in wiring.outputs],
        "compared_output_names": list(outputs),
        "skipped_output_names": list(skipped),
        "skipped_output_reasons": skipped,
        "tflite_path": request["converted"],
        "metric_thresholds": THRESHOLDS,
        "overall_metrics": overall,
        "metric_threshold_judgement": judgement(overall, rtol),
        "allclose_summary": closeness(pooled, rtol, atol),
        "layout_alignment_summary": alignment(
            sum(output["layout_alignment"]["transpose"] for output in outputs.values()), len(pooled)
        ),
        "evaluation_pass": all(output["metric_threshold_judgement"]["pass"] for output in outputs.values()),
        "per_output_metrics": outputs,
    }


def error_report(request: Report, layers: Sequence[compare.Figures], rtol: float, atol: float) -> Report:
    """The tensors that both models hold, the worst first."""
    records = [
        {
            "identifier": i + 1,
            "onnx_op_type": layer["op"],
            "onnx_op_name": layer["node"],
            "tensor_name": layer["tensor"],
            "status": "compared",
            "reason": layer.get("problem", ""),
            "onnx_shape": layer["shape"],
            "allclose": layer.get("allclose", False),
            **with_their_names(layer),
        }
        for i, layer in enumerate(layers)
    ]
    records.sort(key=lambda record: -np.inf if record["max_abs"] is None else -record["max_abs"])
    records = [{"rank": rank + 1, **record} for rank, record in enumerate(records)]
    counts = {"total_targets": len(records), "compared_count": len(records), "skipped_count": 0}
    return {
        "schema_version": 1,
        "onnx_path": request["source"],
        "tflite_path": request["converted"],
        "rtol": rtol,
        "atol": atol,
        "summary": counts | {"allclose_pass_count": sum(record["allclose"] for record in records)},
        "top_errors": records[:TOP_ERRORS],
        "records": records,
    }


def as_csv(records: Sequence[Mapping[str, Any]]) -> str:
    """A name from a model stays text in a spreadsheet."""
    text = io.StringIO()
    rows = [list(record) for record in records[:1]] + [list(record.values()) for record in records]
    for row in rows:
        csv.writer(text).writerow(f"'{x}" if isinstance(x, str) and x.startswith((*"=+-@\t\r",)) else x for x in row)
    return text.getvalue()


def write_reports(prefix: str, reports: Mapping[str, Report]) -> None:
    Path(prefix).parent.mkdir(parents=True, exist_ok=True)
    for name, report in reports.items():
        Path(f"{prefix}{name}_report.json").write_text(json.dumps(report, indent=2) + "\n", "utf-8")
        if "records" in report:
            Path(f"{prefix}{name}_report.csv").write_text(as_csv(report["records"]), "utf-8", newline="")


def verdict(report: Report) -> str:
    close = report["allclose_summary"]
    return (
        f"it {'meets' if report['evaluation_pass'] else 'misses'} onnx2tf's thresholds; {close['matched']} of "
        f"{close['total']} results are close at rtol {report['rtol']:g} and atol {report['atol']:g}"
    )

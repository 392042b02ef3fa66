"""`boundnet export`: write a saved model as ONNX or as C."""

from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

from boundnet.cli import options, output_formats
from boundnet.cli.options import make_option
from boundnet.cli.outputs import claim_outputs
from boundnet.cli.terminal import Terminal, show_compile_notice
from boundnet.files.atomic import atomic_write


def export(
    model: options.ModelFile,
    *,
    out: Annotated[Path, make_option("FILE", "NAME.onnx; or NAME.c, which also writes NAME.h.")],
    bits: Annotated[int | None, make_option("8|16", "Quantize the weights to integers.")] = None,
    dtype: Annotated[str | None, make_option("TYPE", "For the arithmetic: float64 or float32.")] = None,
    data: Annotated[Path | None, make_option("FILE", "Test rows, to score before and after --bits.")] = None,
    target: options.TestTarget = None,
    read_options: options.ReadOptions,
    day_first: options.DayFirst = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Write a model as an ONNX graph or as a C file.

    Scaling, categories, dates and missing values are included. For one small network, train with --hidden 16.
    """
    terminal = Terminal(json)
    suffix = out.suffix.lower()
    if suffix not in (".onnx", ".c"):
        raise ValueError(f"--out must end in .onnx or .c, which chooses the format; {out} does not.")
    if suffix == ".c":
        outputs = [(out, output_formats.C_SOURCE), (out.with_suffix(".h"), output_formats.C_SOURCE)]
    else:
        outputs = [(out, output_formats.ONNX_GRAPH)]
    claim_outputs([model, data], outputs, overwrite)

    from boundnet.evaluation.assessment import assess
    from boundnet.files.export import export_onnx, quantized
    from boundnet.report.scores import tabulate_scores
    from boundnet.workflow.loaded_model import load_model

    loaded = load_model(model, day_first)
    scores = {}
    notes: list[str] = []
    estimators = {"before": loaded.estimator}
    if bits is not None:
        estimators["after"] = quantized(loaded.estimator, bits)
    arguments: dict[str, Any] = {"bits": bits} if dtype is None else {"bits": bits, "dtype": dtype}
    with show_compile_notice():
        if data is not None:
            output = loaded.get_output_index(target)
            (X, _, notes), y = loaded.read_test_set(data, target, vars(read_options))
            for name, estimator in estimators.items():
                scores[name] = assess(estimator, X, y, output=output).scores["model"]
        exported = (_export_c_files if suffix == ".c" else export_onnx)(loaded.estimator, out, **arguments)

    terminal.print_lines(*notes, *_describe_export(exported, bits))
    if scores:
        titles = {"before": "As trained", "after": f"In {bits} bits"}
        terminal.print_table(*tabulate_scores({titles[name]: values for name, values in scores.items()}))
    elif bits is not None:
        terminal.print_lines("To measure the effect of quantization, give labeled rows with --data.")
    if exported.networks > 1:
        terminal.print_lines(
            "For a smaller model, train one network with --hidden 16, or fewer with --max-networks."
        )
    record = asdict(exported) | {"paths": list(map(str, exported.paths)), "bits": bits}
    terminal.print_json(record | {"scores": scores, "notes": notes})


def _export_c_files(estimator: Any, path: Path, **arguments: Any) -> Any:
    """Call `export_c` in a temporary directory, since it never replaces a header that it did not write."""
    from boundnet.files.export import export_c

    header_path = path.with_suffix(".h")
    with TemporaryDirectory() as directory:
        exported = export_c(estimator, Path(directory) / path.name, **arguments)
        with atomic_write(path) as code_file, atomic_write(header_path) as header_file:
            for file, temporary_path in zip((code_file, header_file), exported.paths, strict=True):
                file.write(temporary_path.read_bytes())
                file.flush()
    return replace(exported, paths=(path, header_path))


def _describe_export(exported: Any, bits: int | None) -> list[str]:
    networks = "One network" if exported.networks == 1 else f"An ensemble of {exported.networks} networks"
    size = f"The file has {exported.size:,} bytes."
    if exported.stack is not None:
        size = f"It uses about {exported.size:,} bytes of constants and {exported.stack:,} of stack."
    return [
        f"Wrote {' and '.join(map(str, exported.paths))}. Inputs and outputs are {exported.dtype}.",
        f"{networks} with {exported.weights:,} weights{f' in {bits} bits' if bits else ''}. {size}",
    ]

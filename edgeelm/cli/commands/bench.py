from dataclasses import asdict
from pathlib import Path

import click

from edgeelm.cli.options import PATH, json_option
from edgeelm.cli.terminal import aligned, show


@click.command()
@click.argument("path", metavar="FILE.onnx|FILE.h", type=PATH)
@click.option("--threads", type=click.IntRange(1, 256), default=1, metavar="N", help="For onnxruntime (default: 1).")
@json_option
def command(path: Path, threads: int, as_json: bool) -> None:
    """Measure an exported file's latency and throughput here.

    It times the rows in FILE.check.npz, which export wrote beside the file. A header is compiled with $CC and
    $CFLAGS (default: cc -O3 -march=native).

    \b
    Example:
      edgeelm bench model.onnx --threads 4
      edgeelm bench model.h
    """
    from edgeelm.harness import bench

    speed = bench(path, threads)
    times = f"typically {speed.p50_us:,.2f} µs; 99 in 100 take under {speed.p99_us:,.2f} µs"
    rows = [
        ("One row", f"{times} ({speed.calls:,} warm calls)"),
        ("Batch", f"{speed.rows_per_second:,.0f} rows/s ({speed.batch_rows:,} rows at a time)"),
        ("Load", "none: it is compiled in" if speed.load_ms is None else f"{speed.load_ms:,.1f} ms"),
        ("Threads", speed.threads),
        ("CPU", speed.cpu),
        ("Runtime", speed.runtime),
    ]
    show({"file": path, **asdict(speed)}, aligned(rows, left=2), as_json)

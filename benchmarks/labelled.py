"""`wgmg learn` on a labelled set of field photos, beside stock YOLO11n-seg given the same minutes. One core each."""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

import wgmg_yolo
from benchmarks.common import OUTPUT, data_folder, figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=["tomato-maturity", "vineyard-bunches"])
    parser.add_argument("--minutes", default="20")
    parser.add_argument("--score-only", action="store_true", help="score the models of an earlier run")
    arguments = parser.parse_args()
    source, folder = data_folder() / arguments.name, (OUTPUT / arguments.name).absolute()
    stock = [sys.executable, Path(__file__).with_name("stock.py")]
    if not arguments.score_only:
        shutil.rmtree(folder, ignore_errors=True)
        wgmg_yolo.convert(source, "yolo", folder / "yolo")
        commands = (
            [*stock, "train", folder / "yolo/data.yaml", folder, arguments.minutes],
            [
                Path(sys.executable).with_name("wgmg"),
                "learn",
                source,
                "--out",
                folder / "ours",
                "--minutes",
                arguments.minutes,
            ],
        )
        cores = sorted(os.sched_getaffinity(0))[:2]
        jobs = [
            subprocess.Popen(["taskset", "-c", str(core), *command])
            for core, command in zip(cores, commands, strict=True)
        ]
        if any([job.wait() for job in jobs]):  # noqa: C419  Both must end.
            sys.exit("A training failed.")
    subprocess.run([*stock, "predict", folder, next(source.glob("images/*/valid_set"))], check=True)
    for scored in wgmg_yolo.evaluate(
        source, folder / "eval", pred=folder / "stock.json", model=folder / "ours/model.pt"
    ):
        print(f"{scored.name}: {figures(scored.metrics, 'mask_ap50', 'mask_ap')}")


if __name__ == "__main__":
    main()

"""Mask and box AP of 2,500 masks on a 12 MP photo, from files to figures, beside `faster-coco-eval`."""

import contextlib
import io
import json
import subprocess
import sys
from pathlib import Path

import faster_coco_eval

import wgmg_yolo
from benchmarks.common import OUTPUT, peak_megabytes, race
from tests.metrics.peers import spoiled_results
from wgmg_yolo.formats.coco import to_annotations, write_coco
from wgmg_yolo.formats.reader import read_dataset
from wgmg_yolo.synth.tray import render_tray


def peer(truth: Path, results: Path) -> float:
    with contextlib.redirect_stdout(io.StringIO()):
        true = faster_coco_eval.COCO(str(truth))
        found = true.loadRes(str(results))
        for kind in ("bbox", "segm"):
            judge = faster_coco_eval.COCOeval_faster(true, found, kind)
            judge.params.maxDets = [100_000]
            judge.evaluate()
            judge.accumulate()
    table = judge.eval["precision"][..., 0, 0]
    return table[table > -1].mean()


def main() -> None:
    folder = OUTPUT / "evaluation"
    truth, results = folder / "truth.json", folder / "results.json"
    for count, frame in ((100, (600, 800)), (2500, (3000, 4000))):
        scene = render_tray(count, frame, 46, stale_share=0, seed=7)
        write_coco(truth, ["berry"], [("tray.jpg", frame, to_annotations(scene.truth))])
        results.write_text(json.dumps(spoiled_results(read_dataset(truth))))
        command = [
            Path(sys.executable).with_name("wgmg"),
            "eval",
            "--truth",
            truth,
            "--pred",
            results,
            "--out",
            folder / "out",
        ]
        print(f"{count} masks")
        timed = race(
            {
                "evaluate()": lambda: wgmg_yolo.evaluate(truth, pred=results)[0].metrics["mask_ap"],
                "faster-coco-eval": lambda: peer(truth, results),
                "wgmg eval, with start-up and plots": lambda: subprocess.run(command, capture_output=True, check=True),  # noqa: B023
            },
            rounds=5,
        )
        (ours, our_ap), (theirs, their_ap), _ = timed.values()
        print(f"{theirs / ours:.1f} times as fast; mask AP {our_ap:.5f} against {their_ap:.5f}")
    script = f"import wgmg_yolo; wgmg_yolo.evaluate('{truth}', '{folder / 'out'}', pred='{results}')"
    print(f"Peak memory, with every output: {peak_megabytes(script):.0f} MB")


if __name__ == "__main__":
    main()

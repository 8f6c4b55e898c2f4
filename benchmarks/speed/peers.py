"""The peers, with their fastest documented settings, all cores and none of our code."""

import os
import re
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch

from benchmarks.speed.contender import Work

CORES = len(os.sched_getaffinity(0))
CONFIDENCE, OVERLAP = 0.35, 48  # the second in pixels, which is about the length of a berry
PROMPTS = 4  # in a batch of SAM's. On a CPU that is three times as fast as the default of 64.
# From the names in `transformers` to those in Meta's file of the same checkpoint, which Ultralytics reads.
_METAS_NAMES = {
    r"^vision_encoder\.backbone": "image_encoder.trunk",
    r"^vision_encoder\.neck\.convs\.(\d)": r"image_encoder.neck.convs.\1.conv",
    r"patch_embed\.projection": "patch_embed.proj",
    r"^shared_image_embedding\.positional_embedding": "prompt_encoder.pe_layer.positional_encoding_gaussian_matrix",
    r"^(prompt_encoder|mask_decoder)": r"sam_\1",
    r"upscale_conv(\d)": lambda match: f"output_upscaling.{3 * int(match[1]) - 3}",
    "upscale_layer_norm": "output_upscaling.1",
    "layer_norm": "norm",
    r"(head|mlps\.\d)\.layers\.0": r"\1.layers.1",
    r"(head|mlps\.\d)\.proj_out": r"\1.layers.2",
    "proj_in": "layers.0",
    "proj_out": "layers.1",
    "o_proj": "out_proj",
    "^no_memory_embedding": "no_mem_embed",
}


def _cropped(frames: Any, scores: Any, scale: float = 1.0) -> Iterator[tuple[int, int, np.ndarray, float]]:
    """Each frame's mask in its box. Those of a shrunk photo are enlarged here, which is not timed."""
    for frame, score in zip(frames, scores, strict=True):
        mask = np.pad(np.asarray(frame.cpu() if torch.is_tensor(frame) else frame, np.uint8), 2)
        x, y, width, height = cv2.boundingRect(mask)
        if width:
            left, top = int((x - 3) / scale), int((y - 3) / scale)
            move = np.array([[scale, 0, (left + 0.5) * scale + 3.5 - x], [0, scale, (top + 0.5) * scale + 3.5 - y]])
            part, size = mask[y - 2 : y + height + 2, x - 2 : x + width + 2] * 255, np.add((width, height), 3) / scale
            flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            yield left, top, cv2.warpAffine(part, move, size.astype(int).tolist(), flags=flags) > 127, float(score)


def _from_results(results: Any) -> Iterator[Any]:
    return _cropped(results[0].masks.data, results[0].boxes.conf)


def transformers_sam(photo: Path, folder: Path) -> Work:
    from PIL import Image
    from transformers import pipeline

    generator, image = pipeline("mask-generation", model=str(folder), device="cpu"), Image.open(photo)

    def run(**settings: Any) -> Any:
        with torch.autocast("cpu", torch.bfloat16):
            return generator(image, points_per_batch=PROMPTS, **settings)

    run(points_per_crop=4)
    return Work(run, lambda result: _cropped(result["masks"], result["scores"].float()))


def ultralytics_sam(photo: Path, folder: Path, scratch: Path) -> Work:
    from safetensors.torch import load_file
    from ultralytics.models.sam import SAM2Predictor
    from ultralytics.models.sam.build import build_sam2_t

    tensors, path = load_file(folder / "model.safetensors"), scratch / "sam2.1_t.pt"
    for pattern, new in _METAS_NAMES.items():
        tensors = {re.sub(pattern, new, name): tensor for name, tensor in tensors.items()}
    for index, row in enumerate(tensors["sam_prompt_encoder.point_embed.weight"]):
        tensors[f"sam_prompt_encoder.point_embeddings.{index}.weight"] = row[None]
    only_2_1 = {"no_obj_embed_spatial": (1, 64), "obj_ptr_tpos_proj.weight": (64, 256), "obj_ptr_tpos_proj.bias": 64}
    state = build_sam2_t().state_dict() | {name: torch.zeros(shape) for name, shape in only_2_1.items()}
    used = [name for name in state if re.match(r"image_encoder|sam_|no_mem_embed", name) and "downscaling" not in name]
    torch.save(state | {name: tensors[name] for name in used}, path)  # The rest serves videos and mask prompts.
    settings = {"model": str(path), "imgsz": 1024, "device": "cpu", "save": False, "verbose": False}
    predictor, image = SAM2Predictor(overrides=settings), cv2.imread(photo)
    predictor(image, points_stride=4)
    torch.set_num_threads(CORES)
    return Work(lambda: predictor(image, points_batch_size=PROMPTS), _from_results)


def _yolo(weights: Path, **settings: Any) -> Any:
    from ultralytics import YOLO

    model = YOLO(weights, task="segment")
    settings = {"conf": CONFIDENCE, "max_det": 3000, "verbose": False, "device": "cpu"} | settings

    def predict(image: np.ndarray) -> Any:
        torch.set_num_threads(CORES)
        return model.predict(image, **settings)

    return predict


def yolo_predict(photo: Path, weights: Path, **settings: Any) -> Work:
    predict, image = _yolo(weights, retina_masks=True, **settings), cv2.imread(photo)

    def run() -> Any:
        results = predict(image)
        if results[0].boxes.data.is_cuda:
            torch.cuda.synchronize()
        return results

    return Work(run, _from_results)


def supervision_slicer(photo: Path, weights: Path, scale: float, tile: int) -> Work:
    """It gets the photo at the trained `scale`, and leaves its masks at that."""
    import supervision as sv

    predict, image = _yolo(weights, imgsz=tile), cv2.resize(cv2.imread(photo), None, fx=scale, fy=scale)

    def detect(part: np.ndarray) -> Any:
        return sv.Detections.from_ultralytics(predict(part)[0])

    slicer = sv.InferenceSlicer(detect, tile, OVERLAP, overlap_metric="IOS", compact_masks=True)
    return Work(lambda: slicer(image), lambda found: _cropped(found.mask, found.confidence, scale))


def sahi_slicer(photo: Path, weights: Path, scale: float, tile: int) -> Work:
    """Likewise, with no extra pass over the whole photo."""
    from sahi import AutoDetectionModel
    from sahi.predict import get_sliced_prediction

    settings = {"confidence_threshold": CONFIDENCE, "image_size": tile, "device": "cpu"}
    model = AutoDetectionModel.from_pretrained("ultralytics", str(weights), **settings)
    image = cv2.resize(cv2.imread(photo, cv2.IMREAD_COLOR_RGB), None, fx=scale, fy=scale)
    share = OVERLAP / tile
    slicing = {"slice_height": tile, "slice_width": tile, "overlap_height_ratio": share, "overlap_width_ratio": share}

    def run() -> Any:
        torch.set_num_threads(CORES)
        return get_sliced_prediction(image, model, perform_standard_pred=False, verbose=0, **slicing)

    def masks(result: Any) -> Iterator[Any]:
        found = [one for one in result.object_prediction_list if one.mask]
        return _cropped((one.mask.bool_mask for one in found), [one.score.value for one in found], scale)

    return Work(run, masks)


def training_step(graph: str, data: Path, scratch: Path) -> Work:
    """One turn of the stock command's loop: loading a batch of four, the passes, and the optimiser's step."""
    from ultralytics import YOLO

    model, go, done = YOLO(graph), threading.Semaphore(0), threading.Semaphore(0)

    def pause(_: Any) -> None:
        torch.set_num_threads(CORES)
        done.release()
        go.acquire()

    model.add_callback("on_train_batch_end", pause)
    settings = {
        "imgsz": 640,
        "batch": 4,
        "nbs": 4,
        "epochs": 1,
        "mosaic": 0,
        "scale": 0,
        "translate": 0,
        "cache": "ram",
    }
    settings |= {"data": data, "project": scratch.absolute(), "device": "cpu", "plots": False, "channels_last": True}
    threading.Thread(target=model.train, kwargs=settings, daemon=True).start()
    done.acquire()
    return Work(lambda: (go.release(), done.acquire()))

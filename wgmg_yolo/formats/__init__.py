"""Label files: COCO, LabelMe and YOLO-seg."""

"""Label files and tables: COCO, LabelMe, YOLO-seg, the CERTH and WGISD layouts, and splits."""

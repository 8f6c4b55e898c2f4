"""The result type, the segmenter protocol, photos, files and errors."""

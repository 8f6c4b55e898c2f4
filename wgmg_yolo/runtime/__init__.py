"""A trained model as a fast segmenter of full-size photos."""

"""From a photo to a template, and from scores to decisions. Runs on ONNX Runtime."""

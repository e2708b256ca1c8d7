"""Training and export of ear networks. Needs the `train` extra."""

from earmark.extras import require_extra

require_extra("train", "torch", "timm", "safetensors", "onnx", "onnxscript")

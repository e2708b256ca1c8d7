"""Compile screen.onnxtxt to screen.onnx. A test fails when the two disagree."""

from pathlib import Path

import onnx

SOURCE = Path(__file__).parents[1] / "src/earmark/gallery/index/screen.onnxtxt"

if __name__ == "__main__":
    onnx.save(onnx.parser.parse_model(SOURCE.read_text()), SOURCE.with_suffix(".onnx"))

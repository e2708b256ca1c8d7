"""An ONNX graph that loads on first use."""

import os
import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earmark.errors import ModelError

# ONNX Runtime reports to its maker unless this is set before it starts.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


class Graph:
    def __init__(self, content: bytes) -> None:
        self._content = content
        self._session: Any = None
        self._loading = threading.Lock()

    def __call__(self, pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
        """Takes pixels shaped (batch, height, width, 3). Threads may call it at once."""
        try:
            with self._loading:
                self._session = self._session or self._load()
            output: NDArray[np.float32] = self._session.run(None, {"pixels": pixels})[0]
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise ModelError(f"the model's network does not run ({error})") from error
        return output

    def _load(self) -> Any:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        # Spinning threads would take the cores that decode the next photos.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        providers: list[Any] = ["CPUExecutionProvider"]
        if "CUDAExecutionProvider" in onnxruntime.get_available_providers():
            # In full precision, so that its templates suit a gallery that a CPU reads.
            providers.insert(0, ("CUDAExecutionProvider", {"use_tf32": 0}))
        return onnxruntime.InferenceSession(self._content, options, providers)

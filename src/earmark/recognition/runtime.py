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
    """A call runs on its caller's thread alone. The layers are too small to share out."""

    def __init__(self, content: bytes) -> None:
        self._content = content
        self._session: Any = None
        self._names: list[str] = []
        self._loading = threading.Lock()

    def __call__(self, *inputs: NDArray[Any]) -> NDArray[np.float32]:
        """Threads may call it at once."""
        try:
            with self._loading:
                if self._session is None:
                    self._session = self._load()
                    self._names = [own.name for own in self._session.get_inputs()]
            feed = dict(zip(self._names, inputs, strict=True))
            output: NDArray[np.float32] = self._session.run(None, feed)[0]
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise ModelError(f"the model's network does not run ({error})") from error
        return output

    def _load(self) -> Any:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        options.intra_op_num_threads = 1
        providers: list[Any] = ["CPUExecutionProvider"]
        if "CUDAExecutionProvider" in onnxruntime.get_available_providers():
            # In full precision, so that its templates suit a gallery that a CPU reads.
            providers.insert(0, ("CUDAExecutionProvider", {"use_tf32": 0}))
        return onnxruntime.InferenceSession(self._content, options, providers)

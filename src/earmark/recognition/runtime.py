"""An ONNX graph that loads on first use."""

import ctypes
import os
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earmark.errors import ModelError
from earmark.forks import PerProcess
from earmark.recognition.cores import cores

# ONNX Runtime reports to its maker unless this is set before it starts.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

WEIGHTS_FILE = "weights.safetensors"  # what a graph calls the weights that are given with it


class Graph(PerProcess):
    """A call runs on its caller's thread or, if the graph is `wide`, on every core."""

    def __init__(self, content: bytes, weights: bytes = b"", *, wide: bool = False) -> None:
        self._content, self._weights, self._wide = content, weights, wide
        self._loading: Future[Any] | None = None
        super().__init__()

    def _start_process(self) -> None:
        if self._loading:
            # Freeing the parent's session, even at exit, would wait for threads that a child lacks.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._loading))
        self._loading = None
        self._turn = threading.Lock()

    def load(self) -> Future[Any]:
        """Begins on another thread, so that the caller can decode its first photo meanwhile."""
        with self._turn:
            if self._loading is None:
                pool = ThreadPoolExecutor(1)
                self._loading = pool.submit(self._session)
                pool.shutdown(wait=False)
            return self._loading

    def __call__(self, *inputs: NDArray[Any]) -> NDArray[np.float32]:
        return self.outputs(*inputs)[0]

    def outputs(self, *inputs: NDArray[Any]) -> list[NDArray[np.float32]]:
        """Threads may call it at once."""
        try:
            session = self.load().result()
            feed = {own.name: x for own, x in zip(session.get_inputs(), inputs, strict=True)}
            outputs: list[NDArray[np.float32]] = session.run(None, feed)
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise ModelError(f"the model's network does not run ({error})") from error
        return outputs

    def _session(self) -> Any:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        # Left to itself, it would count the whole machine's cores and pin threads to them.
        options.intra_op_num_threads = cores() if self._wide else 1
        # An arena would keep, for each thread, the memory of the largest photo that it ever saw.
        options.enable_cpu_mem_arena = options.enable_mem_pattern = False
        # Helpers spin between layers, as waking them takes longer than one, but rest between calls.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        if weights := self._weights:
            files = [WEIGHTS_FILE], [weights], [len(weights)]
            options.add_external_initializers_from_files_in_memory(*files)
        providers: list[Any] = ["CPUExecutionProvider"]
        if "CUDAExecutionProvider" in onnxruntime.get_available_providers():
            # In full precision, so that its templates suit a gallery that a CPU reads.
            providers.insert(0, ("CUDAExecutionProvider", {"use_tf32": 0}))
        return onnxruntime.InferenceSession(self._content, options, providers)

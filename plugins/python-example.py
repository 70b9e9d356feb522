"""A whole plugin: it runs ONNX files with Python's onnxruntime. Replace `load` and `run` to bring in another runtime."""

import json
import sys
import time
from typing import Any

import numpy as np
import onnxruntime

NUMPY = {"f32": "float32", "f16": "float16", "i64": "int64", "i32": "int32", "u8": "uint8", "bool": "bool"}
NAMES = {numpy: name for name, numpy in NUMPY.items()} | {"float": "f32"}


class Plugin:
    def hello(self, protocol: int) -> dict[str, Any]:
        return {"runtime": "python-onnxruntime", "version": onnxruntime.__version__}

    def load(self, path: str, threads: int, options: dict[str, Any]) -> dict[str, Any]:
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = threads
        start = time.perf_counter_ns()
        self.session = onnxruntime.InferenceSession(path, settings)
        ns = time.perf_counter_ns() - start
        return {"ns": ns, "inputs": ports(self.session.get_inputs()), "outputs": ports(self.session.get_outputs())}

    def feed(self, path: str) -> dict[str, Any]:
        self.inputs = {}
        with open(path, "rb") as file:
            for tensor in json.loads(file.readline()):
                dtype = np.dtype(NUMPY[tensor["dtype"]])
                data = file.read(int(np.prod(tensor["shape"])) * dtype.itemsize)
                self.inputs[tensor["name"]] = np.frombuffer(data, dtype).reshape(tensor["shape"])
        return {}

    def run(self) -> list[Any]:
        return list(self.session.run(None, self.inputs))

    def passes(self, count: int) -> dict[str, Any]:
        ns = []
        for _ in range(count):
            start = time.perf_counter_ns()
            self.run()
            ns.append(time.perf_counter_ns() - start)
        return {"ns": ns}

    def outputs(self, path: str) -> dict[str, Any]:
        named = list(zip(self.session.get_outputs(), self.run(), strict=True))
        listed = [{"name": port.name, "dtype": NAMES[array.dtype.name], "shape": array.shape} for port, array in named]
        with open(path, "wb") as file:
            file.write(json.dumps(listed).encode() + b"\n" + b"".join(array.tobytes() for _, array in named))
        return {}


def ports(described: list[onnxruntime.NodeArg]) -> list[dict[str, Any]]:
    return [
        {
            "name": port.name,
            "dtype": NAMES[port.type.removeprefix("tensor(").removesuffix(")")],
            "shape": [size if isinstance(size, int) else None for size in port.shape],
        }
        for port in described
    ]


plugin = Plugin()
requests: dict[str, Any] = {
    "hello": plugin.hello,
    "load": plugin.load,
    "feed": plugin.feed,
    "pass": plugin.passes,
    "outputs": plugin.outputs,
}
for line in sys.stdin:
    try:
        request = json.loads(line)
        reply = requests[request.pop("op")](**request)
    except Exception as error:  # noqa: BLE001
        reply = {"error": f"{type(error).__name__}: {error}"}
    print(json.dumps(reply), flush=True)

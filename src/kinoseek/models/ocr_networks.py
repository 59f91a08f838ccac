"""PP-OCR's detector and recogniser on OpenVINO, from the files that the rapidocr package holds.

None of rapidocr's code is imported, so nothing is ever downloaded.
"""

import importlib.metadata
import os
import queue

import numpy as np
import openvino as ov
import openvino.opset13 as ops
from numpy.typing import NDArray

from kinoseek.core.cores import usable_cores
from kinoseek.core.errors import ModelError
from kinoseek.core.types import Floats, Integers, Pixels
from kinoseek.models.runtimes.cpu import BINDINGS, core, precisions

_DETECTOR_FILE = "rapidocr/models/PP-OCRv6_det_small.onnx"
_RECOGNISER_FILE = "rapidocr/models/PP-OCRv6_rec_small.onnx"


class OcrNetworks:
    """Both networks, changed to take RGB bytes and to give no more than is used."""

    def __init__(self) -> None:
        try:
            package = importlib.metadata.distribution("rapidocr")
            detector = _with_context(core().read_model(str(package.locate_file(_DETECTOR_FILE))))
            recogniser = core().read_model(str(package.locate_file(_RECOGNISER_FILE)))
            characters = recogniser.get_rt_info()["framework"]["character"].value.splitlines()
        except (RuntimeError, importlib.metadata.PackageNotFoundError) as error:
            raise ModelError(f"The models that read text cannot be loaded. Install rapidocr again. {error}") from error
        self.alphabet = ["", *characters, " "]
        self._no_context = np.zeros(detector.input(1).get_shape(), np.float32)
        self._detector = _Network(detector)
        self._recogniser = _Network(_with_best_class(recogniser))
        self.streams = self._detector.streams

    def detect(self, image: Pixels, context: Floats | None) -> tuple[Floats, Floats]:
        """The map of log-odds, and the image's own context."""
        is_given = np.array([context is not None], np.float32)
        log_odds, own_context = self._detector(image[None], self._no_context if context is None else context, is_given)
        return log_odds[0, 0].astype(np.float32, copy=False), own_context.astype(np.float32, copy=False)

    def recognise(self, line: Pixels) -> tuple[Integers, Floats]:
        """The likeliest class at each step along the line, and its probability."""
        classes, probabilities = self._recogniser(line[None])
        return classes.ravel().astype(np.int64), probabilities.ravel().astype(np.float32)


class _Network:
    """A compiled model that any thread may call. Memory is bounded by one request for each stream."""

    def __init__(self, model: ov.Model) -> None:
        settings = {
            "PERFORMANCE_HINT": "THROUGHPUT",
            "INFERENCE_PRECISION_HINT": precisions([])[0].rest,
            "INFERENCE_NUM_THREADS": usable_cores() if "KINOSEEK_CORES" in os.environ else 0,
            "ENABLE_CPU_PINNING": False,  # decoding shares the cores
        }
        compiled = core().compile_model(_with_byte_input(model), "CPU", settings)
        self.streams: int = compiled.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS")
        self._idle: queue.LifoQueue[ov.InferRequest] = queue.LifoQueue()
        for _ in range(self.streams):
            self._idle.put(compiled.create_infer_request())

    def __call__(self, *inputs: NDArray[np.generic]) -> list[NDArray[np.generic]]:
        request = self._idle.get()
        try:
            with BINDINGS:
                request.start_async(list(inputs))  # only this form of call runs on a stream of its own
            request.wait()
            with BINDINGS:
                return [np.array(tensor.data) for tensor in request.output_tensors]
        finally:
            self._idle.put(request)


def _with_byte_input(model: ov.Model) -> ov.Model:
    """The networks were trained on BGR from -1 to 1, channels first."""
    steps = ov.preprocess.PrePostProcessor(model)
    steps.input(0).tensor().set_element_type(ov.Type.u8).set_layout(ov.Layout("NHWC"))
    steps.input(0).model().set_layout(ov.Layout("NCHW"))
    steps.input(0).preprocess().convert_layout(ov.Layout("NCHW")).reverse_channels().convert_element_type(ov.Type.f32)
    steps.input(0).preprocess().mean(127.5).scale(127.5)
    return steps.build()


def _with_context(detector: ov.Model) -> ov.Model:
    """Maps (image, context, is_given) to (log-odds, the image's own context).

    The context is the means that the squeeze-and-excitation blocks take over the whole image, end to end. Everything
    else in the detector is local. Its final sigmoid is left out, as that takes a tenth of the time.
    """
    sigmoid = detector.get_result().input_value(0).get_node()
    means = [node.output(0) for node in detector.get_ordered_ops() if node.get_type_name() == "ReduceMean"]
    if sigmoid.get_type_name() != "Sigmoid" or not means:
        raise RuntimeError("The detector is not built as expected.")
    sizes = [mean.get_partial_shape()[1].get_length() for mean in means]
    context = ops.parameter([1, sum(sizes), 1, 1], ov.Type.f32)
    is_given = ops.parameter([1], ov.Type.f32)
    condition = ops.greater(is_given, np.float32(0.5))
    for mean, given in zip(means, ops.variadic_split(context, 1, sizes).outputs(), strict=True):
        users = mean.get_target_inputs()
        chosen = ops.select(condition, given, mean)
        for user in users:
            user.replace_source_output(chosen.output(0))
    outputs = [sigmoid.input_value(0), ops.concat(means, 1).output(0)]
    return ov.Model(outputs, [*detector.get_parameters(), context, is_given])


def _with_best_class(recogniser: ov.Model) -> ov.Model:
    """Spares copying out the probabilities of some 18,000 classes at each step."""
    best = ops.topk(recogniser.get_result().input_value(0), 1, axis=2, mode="max", sort="none")
    return ov.Model([best.output(1), best.output(0)], recogniser.get_parameters())

"""Route requests to the app's models, on the CPU, a GPU or ZeroGPU."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

import torch

from demo.errors import NO_MODEL_MESSAGE
from demo.thread_pool import InferenceThreadPool
from demo.zero_gpu import is_zero_gpu
from vqa_core.config.variants import DEFAULT_MODELS, MULTILINGUAL_TEXT_MODEL
from vqa_core.data.provenance import hash_training_data
from vqa_core.reporting.summaries import describe_training_mismatch
from vqa_core.serialization.metadata import read_metadata
from vqa_core.serving.answer_trace import AnswerTrace
from vqa_core.serving.prediction import Prediction, Vectors
from vqa_core.serving.predictor import Predictor
from vqa_core.utils.devices import resolve_device
from vqa_core.utils.errors import VqaError
from vqa_core.utils.hub import is_local_model

GPU_SECONDS = 30  # that ZeroGPU reserves for a request
DOWNLOAD_SIZES = {MULTILINGUAL_TEXT_MODEL: "480 MB"}

type Request[T] = Callable[..., dict[str, T]]  # a Predictor method that lacks `self` and `models`


class ModelService:
    """On ZeroGPU a visitor's quota is minutes a day, so only `paper` models use the GPU there."""

    def __init__(
        self,
        directories: Mapping[str, Path],
        device: str | None,
        default_models: Sequence[str] = (),
    ) -> None:
        self.names = list(directories)
        has_bundled_defaults = set(DEFAULT_MODELS) <= directories.keys()
        fallback = DEFAULT_MODELS if has_bundled_defaults else self.names[: len(DEFAULT_MODELS)]
        self.default_models = list(default_models or fallback)
        notes = {name: _describe_download(path) for name, path in directories.items()}
        self.download_notes = {  # the default models load at start-up
            name: note for name, note in notes.items() if note and name not in self.default_models
        }
        self.gpu_models: dict[str, Path] = {}
        if is_zero_gpu():
            self._set_up_zero_gpu(directories)
            device = "cpu"
        others = {name: path for name, path in directories.items() if name not in self.gpu_models}
        preloaded = [name for name in self.default_models if name in others]
        self.predictor = Predictor(others, resolve_device(device), preloaded)
        self.thread_pool = InferenceThreadPool()

    def precompute_features(self, image: str) -> None:
        self.thread_pool.run(partial(self.predictor.precompute_features, image))

    def ask(
        self, image: str | None, question: str, models: Sequence[str], explain: bool = False
    ) -> dict[str, Prediction]:
        request = partial(Predictor.ask, image=image, question=question, explain=explain)
        return self._dispatch(request, models)

    def ask_without_image(self, question: str, models: Sequence[str]) -> dict[str, Prediction]:
        return self._dispatch(partial(Predictor.guess, question=question), models)

    def trace_answers(
        self, image: str, question: str, models: Sequence[str]
    ) -> dict[str, AnswerTrace]:
        return self._dispatch(
            partial(Predictor.trace_answers, image=image, question=question), models
        )

    def encode(self, questions: Sequence[str], models: Sequence[str]) -> dict[str, Vectors]:
        return self._dispatch(partial(Predictor.encode, questions=questions), models)

    def check_models(self, models: Sequence[str]) -> None:
        if not models:
            raise VqaError(NO_MODEL_MESSAGE)
        if unknown := [name for name in models if name not in self.names]:
            raise VqaError(f"There is no model '{unknown[0]}' here.")

    def describe_training_mismatch(self, models: Sequence[str]) -> str:
        """Return a caveat if `models`, which have answered, were trained on different tables."""
        loaded = {
            name: self.predictor.get_model(name) for name in models if name not in self.gpu_models
        }
        digests = {name: hash_training_data(m.training_metadata) for name, m in loaded.items()}
        return describe_training_mismatch(digests)

    def _dispatch[T](self, request: Request[T], models: Sequence[str]) -> dict[str, T]:
        self.check_models(models)
        others = [name for name in models if name not in self.gpu_models]
        predictions = self.thread_pool.run(partial(request, self.predictor, models=others))
        if gpu_models := [name for name in models if name in self.gpu_models]:
            if isinstance(result := self._run_on_gpu(request, gpu_models), VqaError):
                raise result
            predictions |= result
        return {name: predictions[name] for name in models}

    def _set_up_zero_gpu(self, directories: Mapping[str, Path]) -> None:
        import spaces

        self.gpu_models = {
            name: path for name, path in directories.items() if _is_paper_sized(path)
        }
        # The models move to CUDA at start-up, since what a handler loads is lost with its fork.
        predictor = Predictor(self.gpu_models, torch.device("cuda"))

        def run_on_gpu[T](request: Request[T], models: Sequence[str]) -> dict[str, T] | VqaError:
            try:
                return request(predictor, models=models)
            except VqaError as error:  # ZeroGPU would propagate its type, but not its message
                return error

        # A Space without such a handler fails to start, so there is one even if nothing calls it.
        self._run_on_gpu = spaces.GPU(run_on_gpu, duration=GPU_SECONDS)


def _describe_download(directory: Path) -> str:
    """Return a note if the checkpoint has a text model, which it does not store."""
    with read_metadata(directory) as metadata:
        text_model = metadata["config"].get("text_model")
    if not text_model or is_local_model(text_model):
        return ""
    return f"Its first use downloads {DOWNLOAD_SIZES.get(text_model, 'a text model')}."


def _is_paper_sized(directory: Path) -> bool:
    with read_metadata(directory) as metadata:
        return metadata["config"]["preset"] == "paper"

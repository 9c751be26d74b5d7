"""InferenceSession, on a tgjit.Session."""

import os
import threading
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tgjit._arrays import Array
from tgjit._errors import Error
from tgjit._session import Session
from tgjit.onnxruntime import _errors
from tgjit.onnxruntime._binding import IOBinding
from tgjit.onnxruntime._description import Description, ModelMetadata, NodeArg
from tgjit.onnxruntime._options import RunOptions, SessionOptions
from tgjit.onnxruntime._profile import Profile
from tgjit.onnxruntime._value import OrtValue

PROVIDER = "CPUExecutionProvider"
_DATA_FOLDER = "session.model_external_initializers_file_folder_path"

Providers = Sequence[str | tuple[str, dict[Any, Any]]] | None
ProviderOptions = Sequence[dict[Any, Any]] | None
Names = Sequence[str] | None


def _check_providers(providers: Providers, options: ProviderOptions) -> None:
    if providers is not None and options is not None and len(providers) != len(options):
        raise ValueError(f"there are {len(providers)} providers, and {len(options)} provider_options")
    for provider in providers or ():
        name = provider if isinstance(provider, str) else provider[0]
        if name != PROVIDER:
            warnings.warn(
                f"the provider {name!r} is not available, so {PROVIDER} runs the model", stacklevel=3
            )


def _load(model: str | bytes, options: SessionOptions) -> tuple[Session, Description]:
    if options.optimized_model_filepath:
        raise _errors.refusal(
            "optimized_model_filepath", "leave it empty, since tgjit caches compiled code by itself"
        )
    try:
        description = Description(model, options._sizes)
    except Error as error:
        raise _errors.of_opening(error) from error
    threads = options.intra_op_num_threads if options.intra_op_num_threads > 0 else None
    try:
        return Session(model, threads, data_folder=options._entries.get(_DATA_FOLDER)), description
    except Error as error:
        raise _errors.of_loading(error) from error


class InferenceSession:
    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: SessionOptions | None = None,
        providers: Providers = None,
        provider_options: ProviderOptions = None,
        **tuning: object,
    ) -> None:
        if not isinstance(path_or_bytes, str | bytes | os.PathLike):
            raise TypeError(f"the model must be a path or bytes, and is a {type(path_or_bytes).__name__}")
        _check_providers(providers, provider_options)
        model = path_or_bytes if isinstance(path_or_bytes, bytes) else os.fsdecode(path_or_bytes)
        self._model_path = model if isinstance(model, str) else None  # Optimum reads it
        self._options = options = sess_options or SessionOptions()
        self._profile = Profile(options.profile_file_prefix) if options.enable_profiling else None
        self._session, description = _load(model, options)
        self._metadata = description.metadata
        self._inputs = [description.node_arg(port) for port in self._session.get_inputs()]
        self._outputs = [description.node_arg(port) for port in self._session.get_outputs()]
        self._optional = [description.node_arg(port) for port in self._session.get_overridable_initializers()]

    def run(
        self, output_names: Names, input_feed: Mapping[str, Any], run_options: RunOptions | None = None
    ) -> list[Array]:
        profile = self._profile
        start = time.time_ns() if profile else 0
        try:
            if run_options is None:
                outputs = self._session.run(output_names, input_feed)
            else:
                run_options._sessions[id(self._session)] = self._session
                outputs = self._session._run_until(output_names, input_feed, run_options._stop)
        except Error as error:
            if any(port.name not in input_feed for port in self._inputs):
                raise ValueError(error.message) from error
            raise _errors.of_running(error) from error
        if profile:
            profile.add_run(start)
        return outputs

    def run_with_ort_values(
        self,
        output_names: Names,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        feeds = {name: value.numpy() for name, value in input_dict_ort_values.items()}
        return [OrtValue(array) for array in self.run(output_names, feeds, run_options)]

    def run_async(
        self,
        output_names: Names,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Array], Any, str], object],
        user_data: object,
        run_options: RunOptions | None = None,
    ) -> None:
        """Another thread calls `callback(outputs, user_data, error)`; after a success, the error is ""."""
        feeds = dict(input_feed)

        def run_and_report() -> None:
            try:
                outputs, message = self.run(output_names, feeds, run_options), ""
            except Exception as error:
                outputs, message = [], str(error)
            callback(outputs, user_data, message)

        threading.Thread(target=run_and_report).start()

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        return self._session._repr_mimebundle_()

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: RunOptions | None = None) -> None:
        if iobinding._session is not self:
            raise ValueError("the binding is of another session")
        if not iobinding._targets:
            raise RuntimeError("no output is bound")
        try:
            outputs = self.run(list(iobinding._targets), iobinding._inputs, run_options)
        except (ValueError, _errors.Fail, _errors.InvalidArgument) as error:
            raise RuntimeError(str(error)) from error
        iobinding._deliver(outputs)

    def get_inputs(self) -> list[NodeArg]:
        return self._inputs

    def get_outputs(self) -> list[NodeArg]:
        return self._outputs

    def get_overridable_initializers(self) -> list[NodeArg]:
        return self._optional

    def get_modelmeta(self) -> ModelMetadata:
        return self._metadata

    def get_session_options(self) -> SessionOptions:
        return self._options

    def get_providers(self) -> list[str]:
        return [PROVIDER]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {PROVIDER: {}}

    def set_providers(self, providers: Providers = None, provider_options: ProviderOptions = None) -> None:
        _check_providers(providers, provider_options)

    def enable_fallback(self) -> None:
        """There is no other provider to fall back to."""

    disable_fallback = enable_fallback

    def get_profiling_start_time_ns(self) -> int:
        return self._profile.start if self._profile else 0

    def end_profiling(self) -> str:
        """Writes the trace, and returns its path; "" if there is none."""
        profile, self._profile = self._profile, None
        return profile.write() if profile else ""

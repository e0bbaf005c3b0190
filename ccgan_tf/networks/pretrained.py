"""Finds what `--backbone` names, as a model from pixel values of 0 to 255 to a feature map."""

import contextlib
import sys
from pathlib import Path

import keras

from ccgan_tf.base import console, internals
from ccgan_tf.base.errors import UserError, first_line
from ccgan_tf.config.options import is_preset
from ccgan_tf.config.sizing import Facts
from ccgan_tf.run import Run

INSTALL = "pip install 'ccgan_tf[pretrained]' (in a clone: pip install '.[pretrained]')"
_RESIZING = "to_own_size"
_SCALING = keras.layers.Rescaling, keras.layers.Normalization


def load(source: str) -> keras.Model:
    """A KerasHub preset, a `.keras` file, or the trunk of a finished run."""
    path = Path(source)
    if is_preset(source):
        return as_trunk(_preset(source), source)
    if not path.exists():
        raise UserError(
            f"--backbone={source} does not exist: give a .keras file, a run directory, or a "
            "preset such as hf://timm/resnet18.a1_in1k."
        )
    if path.is_dir():
        run = Run.one(path)
        if not run.finished:
            raise UserError(f"--backbone={source} is not finished: let that run end first.")
        path = run.keras_model
    model = as_trunk(read_file(path), source)
    if not _scales_its_input(model):
        console.warn(
            f"{source} has no Rescaling or Normalization layer, and will be given pixel values "
            "from 0 to 255. If it expects others, save it with such a layer in front."
        )
    return model


def earlier_run(source: str | None) -> Run | None:
    """The run that `--backbone` names, by its directory or by a file in it."""
    if not source or is_preset(source):
        return None
    path = Path(source)
    found = Run(path).started() or [run for run in [Run(path.parent)] if run.exists()]
    return found[0] if found else None


def of_run(run: Run) -> keras.Model | None:
    """The run's own copy of its backbone, if it has one."""
    return read_file(run.backbone) if run.settings.config.backbone else None


def read_file(path: Path) -> keras.Model:
    """Keras's safe mode refuses a file that would run code of its own."""
    try:
        return keras.saving.load_model(path, compile=False, safe_mode=True)
    except Exception as error:  # Keras raises many types for a file that it cannot rebuild.
        if "keras_hub" in str(error) and "keras_hub" not in sys.modules:
            raise UserError(f"{path} has KerasHub layers: {INSTALL}.") from error
        raise UserError(
            f"Cannot load {path} ({first_line(error)}): give a .keras file of built-in layers."
        ) from error


def _preset(name: str) -> keras.Model:
    try:
        import keras_hub
    except ImportError as error:
        raise UserError(
            f"--backbone={name} is no file or folder, and a preset needs KerasHub: {INSTALL}."
        ) from error
    try:
        with contextlib.redirect_stdout(sys.stderr):
            backbone = keras_hub.models.Backbone.from_preset(name)
            converter = keras_hub.layers.ImageConverter.from_preset(name)
    except Exception as error:  # Each hub's client has its own types.
        raise UserError(
            f"Cannot load --backbone={name} as a KerasHub image backbone ({first_line(error)}): "
            "check the name and the network."
        ) from error
    if len(backbone.inputs) != 1:
        raise UserError(f"--backbone={name} takes more than an image: choose an image backbone.")
    pixels = keras.Input(backbone.inputs[0].shape[1:])
    scaled = keras.layers.Rescaling(converter.scale or 1.0, converter.offset or 0.0)(pixels)
    # Without its class, a backbone that is made of stock layers loads without KerasHub.
    return keras.Model(pixels, keras.Model(backbone.inputs[0], backbone.output)(scaled))


def as_trunk(model: keras.Model, source: str) -> keras.Model:
    """Cuts a classifier at its last feature map, and lets the model take images of any size."""
    shapes = [tensor.shape for tensor in getattr(model, "inputs", None) or []]
    if len(shapes) != 1 or len(shapes[0]) != 4 or shapes[0][-1] != 3 or len(model.outputs) != 1:
        raise UserError(
            f"--backbone={source} must be a functional or sequential model with one input, "
            "[N, H, W, 3], and one output."
        )
    features = _last_map(model.outputs[0])
    if features is model.inputs[0] or len(features.shape) not in (3, 4):
        raise UserError(f"--backbone={source} gives no feature map: save it without its head.")
    if len(features.shape) == 3:  # A transformer's tokens.
        features = keras.layers.Reshape((-1, 1, features.shape[-1]))(features)
    trunk, (_, height, width, _) = keras.Model(model.inputs[0], features), shapes[0]
    if not (height and width):
        return trunk
    pixels = keras.Input((None, None, 3))
    return keras.Model(pixels, trunk(keras.layers.Resizing(height, width, name=_RESIZING)(pixels)))


def with_facts(facts: Facts, trunk: keras.Model | None) -> Facts:
    """Adds the size of a trunk from `load`, and the image side that it was built for, if any."""
    if trunk is None:
        return facts
    side = next((int(layer.height) for layer in trunk.layers if layer.name == _RESIZING), None)
    return facts._replace(backbone_weights=trunk.count_params(), backbone_side=side)


def _last_map(x: keras.KerasTensor) -> keras.KerasTensor:
    """Walks back from a vector an image, to the map that it was gathered from."""
    while len(x.shape) == 2:
        operation, x = internals.producer(x)
        if isinstance(operation, keras.Model) and len(x.shape) > 2:
            return keras.Model(operation.inputs[0], _last_map(operation.outputs[0]))(x)
    # Some heads go on after their pooling, with 1x1 convolutions.
    earlier = x
    while earlier.shape[1:3] == (1, 1):
        operation, earlier = internals.producer(earlier)
        if isinstance(operation, keras.layers.GlobalAveragePooling2D):
            return earlier
    return x


def _scales_its_input(layer: keras.Layer) -> bool:
    return isinstance(layer, _SCALING) or any(map(_scales_its_input, getattr(layer, "layers", ())))

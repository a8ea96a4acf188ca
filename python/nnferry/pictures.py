"""Folders of JPEG and PNG files, as the pixels that an `--image` input takes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from .errors import InputError, UsageError
from .packages import require
from .runtimes import Array

SUFFIXES = (".jpg", ".jpeg", ".png")
MODES = {1: "L", 3: "RGB", 4: "RGBA"}  # Pillow's, by the number of channels


def is_pictures(path: str | Path) -> bool:
    return Path(path).is_dir() or Path(path).suffix.lower() in SUFFIXES


def picture_paths(path: Path) -> list[Path]:
    """In the order of their names, from the folders inside too. Hidden files are a system's own, and left out."""
    if not path.is_dir():
        return [path]
    found = [
        file
        for file in sorted(path.rglob("*"))
        if file.suffix.lower() in SUFFIXES
        and not file.is_dir()
        and not any(part.startswith(".") for part in file.relative_to(path).parts)
    ]
    if not found:
        raise InputError(f"the folder '{path}' holds no .jpg, .jpeg or .png file")
    return found


def read_picture(path: Path, channels: int, sizes: Sequence[int | None]) -> Array:
    """Upright, stretched to the height and the width that are given, and with its channels last."""
    image, operations = require("PIL.Image"), require("PIL.ImageOps")
    try:
        with image.open(path, formats=("JPEG", "PNG")) as opened:
            picture = operations.exif_transpose(opened)
        if picture.mode.startswith("I"):  # Pillow would clip 16 bits of grey, not scale them.
            picture = image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
        height, width = sizes[0] or picture.height, sizes[1] or picture.width
        pixels = picture.convert(MODES[channels]).resize((width, height), image.Resampling.BILINEAR)
    except (OSError, ValueError, SyntaxError, image.DecompressionBombError) as error:
        cause = "it is no JPEG or PNG file" if isinstance(error, image.UnidentifiedImageError) else error
        raise InputError(f"cannot read the picture '{path}': {cause}; mend it, or take it out") from None
    return np.asarray(pixels).reshape(height, width, channels)


def read_pictures(path: Path, name: str, shape: Sequence[int | None], most: int | None = None) -> Array:
    """For the input of that name and shape, in the source's layout. A size that is None is the first picture's."""
    if len(shape) != 4 or (channels := shape[1] or 3) not in MODES:
        raise UsageError(f"input '{name}' takes no pictures of 1, 3 or 4 channels; give its samples as an .npy file")
    first, *rest = picture_paths(path)[:most]
    pictures = [read_picture(first, channels, shape[2:])]
    return np.stack(pictures + [read_picture(file, channels, pictures[0].shape) for file in rest])

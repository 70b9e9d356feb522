"""Saves a picture in many forms into a folder, and beside each, as .rgb, the bytes that Pillow prepares from it."""

import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

SHORT_EDGE, SIDE = 40, 32
FILTERS = {
    "nearest": Image.Resampling.NEAREST,
    "bilinear": Image.Resampling.BILINEAR,
    "bicubic": Image.Resampling.BICUBIC,
    "lanczos": Image.Resampling.LANCZOS,
}


def waves(width: int, height: int) -> Image.Image:
    """Fine enough to show a shift of half a pixel, and unlike any of its own rotations and mirror images."""
    y, x = np.mgrid[:height, :width]
    planes = [np.sin(x / 3 + y / 11), np.sin(y / 4 - x / 17 + 1), x / width + np.sin(x * y / 400) / 2 - 0.5]
    return Image.fromarray((128 + 90 * np.stack(planes, axis=-1)).astype(np.uint8))


def prepare(picture: Image.Image, resample: Image.Resampling) -> bytes:
    width, height = (side * SHORT_EDGE // min(picture.size) for side in picture.size)
    left, top = (width - SIDE) // 2, (height - SIDE) // 2
    return picture.resize((width, height), resample).crop((left, top, left + SIDE, top + SIDE)).tobytes()


def main() -> None:
    folder = Path(sys.argv[1])

    def save(
        name: str, picture: Image.Image, seen_as: Image.Image | None = None, kind: str | None = None, **options: object
    ) -> None:
        picture.save(folder / name, kind, **options)
        upright = ImageOps.exif_transpose(seen_as or Image.open(folder / name)).convert("RGB")
        for filter_name, resample in FILTERS.items():
            (folder / f"{name}.{filter_name}.rgb").write_bytes(prepare(upright, resample))

    picture = waves(151, 97)
    translucent, grey = picture.copy(), picture.convert("L")
    translucent.putalpha(grey)
    save("plain.png", picture)
    save("small.png", waves(19, 31))
    save("alpha.png", translucent)
    save("grey.png", grey)
    save("grey-alpha.png", translucent.convert("LA"))
    save("palette.png", picture.quantize(64))
    # Pillow would clip 16 bits to 8, where it should scale them.
    save("deep.png", Image.fromarray(np.asarray(grey).astype(np.uint16) * 257), seen_as=grey)
    save("lossless.webp", translucent, lossless=True)
    save("lossy.webp", picture)
    save("progressive.jpg", picture, progressive=True)
    save("grey.jpg", grey)
    save("cmyk.jpg", picture.convert("CMYK"))
    save("really-a-png.jpg", picture, kind="PNG")
    exif = Image.Exif()
    for orientation in range(1, 9):
        exif[0x0112] = orientation
        save(f"turned-{orientation}.JPG", picture, exif=exif)
    exif[0x0112] = 6
    save("turned.png", picture, exif=exif)
    save("turned.webp", picture, exif=exif, lossless=True)


if __name__ == "__main__":
    main()

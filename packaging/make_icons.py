"""Draws `app.svg` for Windows (`.ico`, kept in `resources`) or for macOS (`.icns`, made with the bundle).

python packaging/make_icons.py [OUT.ico | OUT.icns]
"""

import sys
from pathlib import Path

from PIL import Image
from PySide6.QtCore import QRectF
from PySide6.QtGui import QImage, QPainter
from PySide6.QtSvg import QSvgRenderer

ICONS = Path(__file__).resolve().parents[1] / "resources" / "icons"


def draw(size: int, margin: float = 0) -> Image.Image:
    image = QImage(size, size, QImage.Format.Format_RGBA8888)
    image.fill(0)
    with QPainter(image) as painter:
        area = QRectF(margin, margin, size - 2 * margin, size - 2 * margin)
        QSvgRenderer(str(ICONS / "app.svg")).render(painter, area)
    return Image.frombytes("RGBA", (size, size), bytes(image.constBits()))


def write(path: Path) -> None:
    if path.suffix == ".icns":
        draw(1024, margin=100).save(path)  # The margin that every icon in the Dock has.
    else:
        images = [draw(size) for size in (256, 64, 48, 32, 24, 16)]
        images[0].save(path, sizes=[image.size for image in images], append_images=images[1:])


if __name__ == "__main__":
    write(Path(sys.argv[1]) if sys.argv[1:] else ICONS / "app.ico")

"""A drawn figure as the content of a picture file."""

import io

import matplotlib.pyplot as plt
from matplotlib.figure import Figure


def picture_bytes(figure: Figure, file_format: str, dpi: int) -> bytes:
    """Closes the figure. Drawing can fail halfway, so it never goes straight to a file."""
    content = io.BytesIO()
    try:
        figure.savefig(content, format=file_format, dpi=dpi)
    finally:
        plt.close(figure)
    return content.getvalue()

import os

# One thread and no window, in this process and in every one that a test starts.
os.environ.setdefault("OMP_NUM_THREADS", "1")

import matplotlib  # noqa: E402
import matplotlib.font_manager  # noqa: E402  # builds the font cache now, or a notebook would report doing so

matplotlib.use("Agg")

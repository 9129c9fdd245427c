"""What a user may set. Nothing here imports a heavy library, so that `--help` is quick."""

from abcore.options.analysis import ExtraMetric, Measurement, Options
from abcore.options.values import Amount

__all__ = ["Amount", "ExtraMetric", "Measurement", "Options"]

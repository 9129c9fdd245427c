"""Robbins' normal mixture, which needs no planned length."""

from abcore.bounds.spending import mixture_multiplier
from abcore.inference.method import Method
from abcore.inference.settings import Settings
from abcore.inference.width import Width, in_standard_errors
from abcore.sums.contrast import Contrast


class Mixture(Method):
    title = "Normal mixture"
    source = "Robbins"
    assumes_one_observation = True
    judges_any_metric = True

    def width(self, contrast: Contrast, settings: Settings) -> Width:
        users = contrast.present.sum(0)
        return in_standard_errors(contrast, mixture_multiplier(users, settings.error))

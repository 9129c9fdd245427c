"""The formulas of Degenne, Nedelec, Calauzènes and Perchet (AISTATS 2019), corrected.

Every function takes arrays as well as numbers. `alpha` is always a total two-sided error and
`delta` the paper's inner parameter; the paper's own alpha is `exploration`. Spreads are standard
deviations. docs/paper.md lists each departure from the printed text.
"""

from abcore.bounds.calibration import calibrate, proved_error
from abcore.bounds.concentration import (
    corollary10_failure,
    corollary10_printed_failure,
    corollary10_radius,
    lemma8_radius,
    lemma9_failure,
    lemma9_radius,
    proposition11_radius,
)
from abcore.bounds.policies import (
    corollary17_users,
    lemma14_pulls,
    lemma15_time,
    lemma16_asymptotic_users,
    lemma16_users,
    theorem12_bound,
    theorem12_closed_form,
    theorem12_radius,
    theorem13_bound,
    theorem13_closed_form,
    theorem13_radius,
    theorem18_asymptotic,
    theorem18_bound,
)
from abcore.bounds.static import (
    proposition19_radius,
    proposition19_users,
    theorem20_minimum_users,
    theorem20_period,
    theorem20_radius,
    theorem20_terms,
)

__all__ = [
    "calibrate",
    "corollary10_failure",
    "corollary10_printed_failure",
    "corollary10_radius",
    "corollary17_users",
    "lemma8_radius",
    "lemma9_failure",
    "lemma9_radius",
    "lemma14_pulls",
    "lemma15_time",
    "lemma16_asymptotic_users",
    "lemma16_users",
    "proposition11_radius",
    "proposition19_radius",
    "proposition19_users",
    "proved_error",
    "theorem12_bound",
    "theorem12_closed_form",
    "theorem12_radius",
    "theorem13_bound",
    "theorem13_closed_form",
    "theorem13_radius",
    "theorem18_asymptotic",
    "theorem18_bound",
    "theorem20_minimum_users",
    "theorem20_period",
    "theorem20_radius",
    "theorem20_terms",
]

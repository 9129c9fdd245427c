"""The paper's formulas against independent answers, and against simulation."""

import numpy as np
import pytest
from scipy import integrate, special, stats

from abcore import InputError, bounds
from abcore.stats import sequential

COHORT = {"n_control": 5000, "n_arm": 5000, "sigma_user": 1}
UNIT = {"sigma_user": 1, "sigma_noise": 1, "delta": 0.05}


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (lambda: bounds.lemma8_radius(200, first=100, last=400, sigma=1, delta=0.05), 0.183581012),
        (lambda: bounds.corollary10_failure(0.004), 0.02431421),
        (lambda: bounds.corollary10_radius(1000, sigma=1, delta=0.004116), 0.136807624),
        (lambda: bounds.proposition11_radius(1000, **UNIT), 0.287899909),
        (lambda: bounds.proposition19_radius(14, **COHORT, sigma_noise=2, alpha=0.05), 0.061597695),
        (lambda: bounds.theorem20_radius(14, **COHORT, sigma_noise=2, delta=0.01), 0.106906178),
        (
            lambda: bounds.theorem20_radius(
                14, n_control=9000, n_arm=1000, sigma_user=1, sigma_noise=2, delta=0.01
            ),
            0.178176964,
        ),
        (lambda: bounds.theorem20_period(0.15, **COHORT, sigma_noise=1, delta=0.05), 11),
        (
            lambda: sequential.next_critical_value(np.array(3.0), np.array(0.95), np.array(0.002)),
            2.88372291,
        ),
    ],
)
def test_known_answers(value, expected):
    assert value() == pytest.approx(expected, rel=3e-7)


@pytest.mark.parametrize(
    ("statement", "deltas"),
    [
        ("corollary10", [0.008409, 0.004116, 0.0007886]),
        ("theorem12", [0.008232, 0.004037, 0.0007758]),
        ("theorem20", [0.02003, 0.009853, 0.001905]),
        ("proposition11", [1, 0.8315, 0.1663]),
    ],
)
def test_calibration(statement, deltas):
    alphas = np.array([0.1, 0.05, 0.01])
    found = bounds.calibrate(statement, alphas)
    assert found == pytest.approx(deltas, rel=4e-3)  # the references have three or four digits
    assert np.all(bounds.proved_error(statement, found) <= alphas)


@pytest.mark.parametrize(
    ("ratio", "reference"), [(10, 0.2027), (1, 0.002482), (0.1, 0.0002121), (0.01, 8.31e-5)]
)
def test_calibration_for_adaptive_entry(ratio, reference):
    # Any cut of the series and any grid of shares gives a valid bound, so two differ a little.
    delta = bounds.calibrate("theorem18", 0.05, variance_ratio=ratio)
    assert delta == pytest.approx(reference, rel=0.02)
    assert bounds.proved_error("theorem18", delta, variance_ratio=ratio) <= 0.05


def test_the_printed_delta_proves_much_less_than_it_seems_to():
    errors = [bounds.proved_error(name, 0.05) for name in ("corollary10", "theorem12", "theorem20")]
    assert errors == pytest.approx([0.558, 0.573, 0.244], abs=1e-3)


def crossing_rate(radius, steps):
    means = np.random.default_rng(1).standard_normal((10_000, len(steps))).cumsum(axis=1) / steps
    return (means >= radius).any(axis=1).mean()


def test_lemma8_holds_and_is_not_vacuous():
    t = np.arange(1, 401)
    radius = np.r_[
        np.full(99, np.inf), bounds.lemma8_radius(t[99:], first=100, last=400, sigma=1, delta=0.05)
    ]
    assert 0.02 < crossing_rate(radius, t) < 0.05


def test_corollary10_holds_at_its_proved_rate():
    t = np.arange(1, 1001)
    delta = bounds.calibrate("corollary10", 0.05)
    assert 0 < crossing_rate(bounds.corollary10_radius(t, sigma=1, delta=delta), t) < 0.025


def test_lemma9_is_corollary10_and_its_forms_are_looser_than_the_epoch_sum():
    t, scale = np.array([1, 2, 50]), np.log(2) ** 2
    assert bounds.lemma9_radius(t, sigma=2, delta=0.001 / scale) == pytest.approx(
        bounds.corollary10_radius(t, sigma=2, delta=0.001)
    )
    for form, delta in ((1, 1e-8), (2, 0.005)):
        lemma = bounds.lemma9_failure(delta / scale, form=form)
        assert (
            bounds.corollary10_failure(delta)
            < lemma
            <= bounds.corollary10_printed_failure(delta, form=form)
        )
    assert bounds.corollary10_printed_failure([0.005, 0.001]) == pytest.approx(
        [0.39, 0.10], abs=0.005
    )


def test_static_sizes_invert_their_radii():
    spread = {"sigma_user": 1, "sigma_noise": 2, "alpha": 0.05}
    users = bounds.proposition19_users(0.1, horizon=14, share=0.1, **spread)
    enough, short = bounds.proposition19_radius(
        14, n_control=0.9 * (users - np.arange(2)), n_arm=0.1 * (users - np.arange(2)), **spread
    )
    assert enough <= 0.05 < short
    half = (bounds.theorem20_minimum_users(0.1, sigma_user=1, delta=0.05) - np.arange(2)) / 2
    assert list(np.isfinite(bounds.theorem20_period(0.1, n_control=half, n_arm=half, **UNIT))) == [
        True,
        False,
    ]


def test_lemma14_and_theorem12():
    time, regret = bounds.theorem12_bound(
        0.5, sigma=1, exploration=[1, 1.5, 2, 4, 32, np.inf], delta=0.05
    )
    assert list(time) == [np.inf, 10535, 5713, 5949, 2208, 1933]
    assert list(regret) == [113.5, 181.0, 265.5, 767.5, 516.0, 483.0]
    time, regret = bounds.theorem12_closed_form(0.5, sigma=1, exploration=[1.5, 2, 32], delta=0.05)
    assert time == pytest.approx([11138, 6011, 2325], abs=0.5)
    assert regret == pytest.approx([193.2, 280.9, 541.7], abs=0.05)


def test_theorem13():
    assert bounds.theorem13_bound(0.5, sigma=1, delta=0.05) == (846, 211.5)
    assert bounds.theorem13_closed_form(0.5, sigma=1, delta=0.05) == pytest.approx(
        (893, 223.2), abs=0.5
    )


def test_lemma15_gives_a_time_past_the_root():
    b = np.geomspace(2.8, 1e6, 40)[:, None]
    a = b * np.geomspace(1, 1e4, 40)
    t = bounds.lemma15_time(a, b)
    assert np.all(t >= a + b * np.log(np.log(t)))
    assert np.all(t < 1.5 * (a + b * np.log(np.log(t))))


def test_lemma16_asymptotic_form_is_twenty_times_too_small():
    assert bounds.lemma16_users(0.1, gamma=8, **UNIT) == pytest.approx(102_870, abs=1)
    assert bounds.lemma16_asymptotic_users(0.1, gamma=8, **UNIT) == pytest.approx(4794, abs=0.5)


def test_corollary17():
    users = [
        bounds.corollary17_users(2, policy=policy, **UNIT) for policy in ("ucb", "etc", "etc-prime")
    ]
    assert users == [59, 130, 286]


def test_theorem18():
    time, regret = bounds.theorem18_bound(2, exploration=[1, 1.5, 2, 4, 32, np.inf], **UNIT)
    assert list(time) == [np.inf, 3858, 1943, 1985, 662, 573]
    assert list(regret) == [118, 196, 296, 950, 614, 572]
    time, regret = bounds.theorem18_asymptotic(2, exploration=[1.5, 2, np.inf], **UNIT)
    assert time == pytest.approx([326, 170, 59], abs=0.5)
    assert regret == pytest.approx([26.9, 35.1, 56.1], abs=0.05)


@pytest.mark.parametrize("r", [-0.6, 0.0, 0.5, 0.99, 0.99999])
@pytest.mark.parametrize(("before", "budget"), [(2.1, 0.004), (5.2, 3e-7), (3.0, 1e-6)])
def test_the_critical_value_spends_its_budget(before, budget, r):
    now, s = (
        float(sequential.next_critical_value(np.array(before), np.array(r), np.array(budget))),
        np.sqrt(1 - r * r),
    )

    def density(z):
        return (
            2
            * stats.norm.pdf(z)
            * (stats.norm.cdf((before - r * z) / s) - stats.norm.cdf((-before - r * z) / s))
        )

    spent, _ = integrate.quad(
        density, now, now + 6, points=[now + 0.01, now + 0.1, now + 1], epsabs=1e-14
    )
    assert spent == pytest.approx(budget, rel=1e-5)


@pytest.mark.parametrize(
    "call",
    [
        lambda: bounds.lemma8_radius(5, first=100, last=400, sigma=1, delta=0.05),
        lambda: bounds.lemma9_failure(0.05),
        lambda: bounds.lemma9_failure(1e-7, form=1),
        lambda: bounds.corollary10_radius(10, sigma=-1, delta=0.05),
        lambda: bounds.corollary10_radius(1, sigma=1, delta=0.6),
        lambda: bounds.theorem13_closed_form(12, sigma=1, delta=0.05),
        lambda: bounds.calibrate("theorem21", 0.05),
        lambda: bounds.calibrate("theorem20", 2),
        lambda: bounds.calibrate("theorem18", 0.05),
    ],
)
def test_arguments_outside_a_statement_are_refused(call):
    with pytest.raises(InputError):
        call()


def test_students_values_have_the_normal_ones_tails_at_any_degrees_of_freedom():
    normal = np.append(np.linspace(0.1, 12, 60), np.nan)[:, None]
    degrees = np.append(np.geomspace(1, 1e8, 400), [0, np.nan, np.inf])
    right = -special.stdtrit(degrees, special.ndtr(-normal))
    np.testing.assert_allclose(sequential.as_students(normal, degrees), right, rtol=1e-11)

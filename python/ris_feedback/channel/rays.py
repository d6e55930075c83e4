"""From a scene's paths to the gains at every cell, antenna and subcarrier."""

from typing import NamedTuple

import numpy as np

from ..core.phase import phasors
from .antennas import array_lead, subcarrier_offsets
from .draws import Links
from .propagation import BASE_STATION, ENVIRONMENTS, WALLS
from .scenario import Scenario
from .scene import Paths
from .wavefronts import sum_of_waves


class _Rays(NamedTuple):
    draw: np.ndarray
    gain: np.ndarray
    """At the carrier, between the first antennas or the panel's centre."""
    wavelengths: np.ndarray
    """The length of the way."""
    from_start: np.ndarray
    """The first leg, (rays, 3)."""
    from_end: np.ndarray
    """The last leg, backwards."""


def links_of(scenario: Scenario, users: np.ndarray, h: Paths, g: Paths, d: Paths) -> Links:
    """For users at positions (count, 3). Those who are served together follow each other."""
    count, (links, *antennas) = len(users), scenario.link_shape
    bs, ris = (np.broadcast_to(point, users.shape) for point in (scenario.bs, scenario.ris))
    first, second, direct = (
        _rays(scenario, *link) for link in ((h, bs, ris), (g, users, ris), (d, bs, users))
    )
    at_bs, at_user = (scenario.bs_array, BASE_STATION), (scenario.user_array, WALLS[scenario.wall])
    # Delays count from the straight way over the panel's centre, on which a receiver would lock.
    before, after = (_lengths(ris - end) / scenario.wavelength for end in (bs, users))
    first_lead = array_lead(*at_bs, first.from_start)
    second_lead = array_lead(*at_user, second.from_start)
    direct_lead = (
        array_lead(*at_user, direct.from_end)[:, :, None]
        + array_lead(*at_bs, direct.from_start)[:, None]
    ).reshape(len(direct.draw), -1)
    subcarriers = [
        (
            _on_panel(scenario, count, first, _gains(first, first_lead, before, shift), shift),
            _on_panel(scenario, count, second, _gains(second, second_lead, after, shift), shift),
            _added_up(count, direct.draw, _gains(direct, direct_lead, before + after, shift)),
        )
        for shift in subcarrier_offsets(scenario.subcarriers, scenario.bandwidth / 1e9)
        / scenario.ghz
    ]
    h_gains, g_gains, d_gains = (
        np.stack(each, axis=1) if len(each) > 1 else each[0][:, None]
        for each in zip(*subcarriers, strict=True)
    )
    if scenario.link_shape == (1, 1, 1):
        return Links(h_gains[:, 0, 0], g_gains[:, 0, 0], d_gains[:, 0, 0])
    return Links(
        h_gains.reshape(-1, links, *h_gains.shape[2:]),
        g_gains.reshape(-1, links, *g_gains.shape[2:]),
        d_gains.reshape(-1, links, *antennas),
        scenario.panel.direct_path,
    )


def _lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors))


def _phasors(turns: np.ndarray) -> np.ndarray:
    return phasors((2 * np.pi * (turns - np.round(turns))).astype(np.float32))


def _rays(scenario: Scenario, paths: Paths, start: np.ndarray, end: np.ndarray) -> _Rays:
    """Between ends (count, 3)."""
    environment = ENVIRONMENTS[scenario.environment]
    clear = np.flatnonzero(paths.sight)
    straight = start[clear] - end[clear]
    first_leg, last_leg = paths.scatterer - start[paths.draw], paths.scatterer - end[paths.draw]
    sight_metres, scattered_metres = _lengths(straight), _lengths(first_leg) + _lengths(last_leg)
    gain = np.concatenate(
        [
            paths.sight[clear] * environment.sight.amplitude(sight_metres, scenario.ghz),
            paths.fading * environment.scattered.amplitude(scattered_metres, scenario.ghz),
        ]
    )
    wavelengths = np.concatenate([sight_metres, scattered_metres]) / scenario.wavelength
    # The delay's phase leaves a draw's statistics alone, and makes a walk physically smooth.
    return _Rays(
        np.concatenate([clear, paths.draw]),
        gain * _phasors(-wavelengths),
        wavelengths,
        np.concatenate([-straight, first_leg]),
        np.concatenate([straight, last_leg]),
    )


def _gains(rays: _Rays, lead: np.ndarray, reference: np.ndarray, shift: float) -> np.ndarray:
    """(rays, antennas), at a frequency that is 1 + `shift` times the carrier's."""
    if not shift and lead.shape[1] == 1:
        return rays.gain[:, None]
    late = rays.wavelengths - reference[rays.draw]
    return np.asarray(rays.gain[:, None] * _phasors((1 + shift) * lead - shift * late[:, None]))


def _places(draw: np.ndarray, antennas: int) -> np.ndarray:
    """Of each ray and antenna, among all draws' antennas."""
    return np.asarray(draw[:, None] * antennas + np.arange(antennas)).ravel()


def _added_up(count: int, draw: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """complex64 (count, antennas)."""
    places, size = _places(draw, gains.shape[1]), count * gains.shape[1]
    real, imaginary = (np.bincount(places, part.ravel(), size) for part in (gains.real, gains.imag))
    return np.asarray(real + 1j * imaginary, np.complex64).reshape(count, -1)


def _on_panel(
    scenario: Scenario, count: int, rays: _Rays, gains: np.ndarray, shift: float
) -> np.ndarray:
    """What each cell receives of the rays, complex64 (count, antennas, cells).

    Off the carrier the panel spans another number of wavelengths, and so its beams squint.
    """
    panel, wall, antennas = scenario.panel, WALLS[scenario.wall], gains.shape[1]
    source = wall.components(rays.from_end) / scenario.wavelength * (1 + shift)
    cos_elevation = _lengths(source[:, 1:]) / _lengths(source)
    element = np.sqrt(np.pi * cos_elevation**0.57)
    field = sum_of_waves(
        (count * antennas, panel.rows, panel.cols),
        _places(rays.draw, antennas),
        (gains * element[:, None]).ravel(),
        source.repeat(antennas, axis=0),
        (float(panel.row_pitch * (1 + shift)), float(panel.pitch * (1 + shift))),
        scenario.near_field,
    )
    return field.reshape(count, antennas, panel.cells)

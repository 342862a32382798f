"""The Python functions that the section `python` times."""

from typing import Any

import numpy as np

Array = np.ndarray


def swing(stiffness: Array, angles: Array, steps: int) -> Any:
    """A ring of coupled pendulums with a wall, by the midpoint method. It has 30 lines."""
    dt = 0.01
    speeds = np.zeros_like(angles)
    work = 0.0
    for step in range(steps):
        left = np.roll(angles, 1) - angles
        right = np.roll(angles, -1) - angles
        force = stiffness * (left + right) - np.sin(angles)
        half_angles = angles + 0.5 * dt * speeds
        half_speeds = speeds + 0.5 * dt * force
        left = np.roll(half_angles, 1) - half_angles
        right = np.roll(half_angles, -1) - half_angles
        force = stiffness * (left + right) - np.sin(half_angles)
        angles = angles + dt * half_speeds
        speeds = speeds + dt * force
        if step % 10 == 0:
            push = 0.1 * np.cos(step * dt)
            speeds[0] += push
            work += push * speeds[0]
        fastest = np.max(np.abs(speeds))
        if fastest > 2.0:
            speeds = speeds * (2.0 / fastest)
        speeds = np.where(angles > 1.0, -0.5 * speeds, speeds)
        angles = np.minimum(angles, 1.0)
    kinetic = 0.5 * np.sum(speeds**2)
    potential = np.sum(1.0 - np.cos(angles))
    stretch = angles[1:] - angles[:-1]
    elastic = 0.5 * np.sum(stiffness[1:] * stretch**2)
    return kinetic + potential + elastic - work


def swing_for_jax(stiffness: Any, angles: Any, steps: int) -> Any:
    """The same, with the loop and the branches rewritten as JAX needs."""
    import jax
    import jax.numpy as jnp

    dt = 0.01

    def force(x: Any) -> Any:
        return stiffness * (jnp.roll(x, 1) + jnp.roll(x, -1) - 2 * x) - jnp.sin(x)

    def trip(state: Any, step: Any) -> Any:
        angles, speeds, work = state
        half_speeds = speeds + 0.5 * dt * force(angles)
        angles, speeds = angles + dt * half_speeds, speeds + dt * force(angles + 0.5 * dt * speeds)
        push = jnp.where(step % 10 == 0, 0.1 * jnp.cos(step * dt), 0.0)
        speeds = speeds.at[0].add(push)
        work += push * speeds[0]
        speeds *= 2.0 / jnp.maximum(jnp.max(jnp.abs(speeds)), 2.0)
        return (
            jnp.minimum(angles, 1.0),
            jnp.where(angles > 1.0, -0.5 * speeds, speeds),
            work,
        ), None

    (angles, speeds, work), _ = jax.lax.scan(trip, (angles, 0 * angles, 0.0), jnp.arange(steps))
    elastic = 0.5 * jnp.sum(stiffness[1:] * (angles[1:] - angles[:-1]) ** 2)
    return 0.5 * jnp.sum(speeds**2) + jnp.sum(1.0 - jnp.cos(angles)) + elastic - work


def scaled_sum(a: Array, b: Array) -> Array:
    return 2.0 * a + b


def digit_sums(n: int) -> int:
    total = 0
    for number in range(n):
        while number > 0:
            total += number % 10 if number % 2 else 1
            number //= 10
    return total


def edit_distance(a: Array, b: Array) -> Any:
    table = np.zeros((len(a) + 1, len(b) + 1))
    for i in range(len(a)):
        for j in range(len(b)):
            change = table[i, j] + (a[i] - b[j]) ** 2
            table[i + 1, j + 1] = min(change, table[i, j + 1] + 0.1, table[i + 1, j] + 0.1)
    return table[-1, -1]


def diffuse(u: Array, steps: int) -> Any:
    u = u.copy()
    for _ in range(steps):
        u[1:-1, 1:-1] = 0.25 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])
    return u.sum()


_random = np.random.default_rng(0)
SWING_ARGUMENTS = _random.uniform(1, 2, 8), _random.uniform(-1, 1, 8), 20
LOOPS: dict[str, tuple[Any, tuple[Any, ...]]] = {
    "an integer loop": (digit_sums, (300_000,)),
    "a table, element by element": (edit_distance, (_random.random(500), _random.random(500))),
    "a stencil on slices": (diffuse, (_random.random((200, 200)), 50)),
    "steps on vectors of 8 elements": (swing, (*SWING_ARGUMENTS[:2], 2000)),
}

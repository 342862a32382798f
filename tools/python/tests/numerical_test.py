"""Whole numerical programs, in the styles in which people publish them, give CPython's results."""

import numpy as np
from oracle import check

rng = np.random.default_rng(1)


def uniform(*shape):
    return rng.uniform(0.1, 1, shape)


def definite(n):
    a = uniform(n, n)
    return a @ a.T + np.eye(n)


def agrees(*arguments):
    return lambda function: lambda: check(function, arguments, tolerance=1e-9)


@agrees(uniform(9, 8), uniform(9, 8), uniform(9, 8), 0.01, 0.25)
def test_channel_flow_until_it_settles(u, v, p, dt, dx):
    def relax(p, source):
        previous = np.empty_like(p)
        for _ in range(5):
            previous = p.copy()
            p[1:-1, 1:-1] = (
                previous[1:-1, 2:]
                + previous[1:-1, 0:-2]
                + previous[2:, 1:-1]
                + previous[0:-2, 1:-1]
            ) / 4 - dx**2 * source
            p[:, -1] = p[:, -2]
            p[0, :] = 0

    change, steps = 1, 0
    while change > 0.01 and steps < 20:
        before = u.copy()
        relax(p, (u[1:-1, 2:] - u[1:-1, :-2] + v[2:, 1:-1] - v[:-2, 1:-1]) / (2 * dx))
        u[1:-1, 1:-1] -= dt / (2 * dx) * (p[1:-1, 2:] - p[1:-1, :-2])
        v[1:-1, -1] = v[1:-1, 0] = 0
        change = abs(np.sum(u) - np.sum(before)) / np.sum(u)
        steps += 1
    return steps


@agrees(uniform(6, 1), uniform(6, 3), uniform(6, 3), 0.05, 0.2)
def test_bodies_under_gravity(mass, position, velocity, dt, end):
    def pull(position):
        x, y, z = position[:, 0:1], position[:, 1:2], position[:, 2:3]
        dx, dy, dz = x.T - x, y.T - y, z.T - z
        cubes = dx**2 + dy**2 + dz**2
        cubes[cubes > 0] = cubes[cubes > 0] ** (-1.5)
        return np.hstack(((dx * cubes) @ mass, (dy * cubes) @ mass, (dz * cubes) @ mass)), np.sum(
            np.triu(cubes, 1)
        )

    velocity -= np.mean(mass * velocity, axis=0) / np.mean(mass)
    steps = int(np.ceil(end / dt))
    energy = np.ndarray(steps + 1, dtype=np.float64)
    acceleration, energy[0] = pull(position)
    for i in range(steps):
        velocity += acceleration * dt / 2
        position += velocity * dt
        acceleration, energy[i + 1] = pull(position)
    return energy


@agrees(definite(6), uniform(6))
def test_factorizations_by_hand(a, b):
    n = a.shape[0]
    lower, q, r = np.tril(a), np.zeros_like(a), np.zeros((n, n), dtype=a.dtype)
    for i in range(n):
        for j in range(i):
            lower[i, j] -= np.dot(lower[i, :j], lower[j, :j])
            lower[i, j] /= lower[j, j]
        lower[i, i] = np.sqrt(lower[i, i] - lower[i, :i] @ lower[i, :i])
    for i in range(n - 1, -1, -1):
        b[i] = (b[i] - lower[i + 1 :, i] @ b[i + 1 :]) / lower[i, i]
    for k in range(n):
        r[k, k] = np.linalg.norm(a[:, k])
        q[:, k] = a[:, k] / r[k, k]
        for j in range(k + 1, n):
            r[k, j] = np.dot(q[:, k], a[:, j])
            a[:, j] -= q[:, k] * r[k, j]
    b[:3] += 0.5 * np.flip(b[:3])
    return lower, q, r


@agrees(np.uint32([0, 2, 2, 5]), np.uint32([0, 2, 0, 1, 2]), uniform(5), uniform(3))
def test_sparse_product(starts, columns, values, x):
    y = np.empty(starts.size - 1, values.dtype)
    for i in range(starts.size - 1):
        y[i] = values[starts[i] : starts[i + 1]] @ x[columns[starts[i] : starts[i + 1]]]
    return y


@agrees(rng.integers(0, 4, 9).astype(np.int32))
def test_folding_table(sequence):
    def pairs(a, b):
        if a + b == 3:
            return 1
        return 0

    n = len(sequence)
    table = np.zeros((n, n), np.int32)
    for i in range(n - 1, -1, -1):
        for j in range(i + 1, n):
            table[i, j] = max(table[i, j], table[i, j - 1], table[i + 1, j])
            if i < j - 1:
                table[i, j] = max(
                    table[i, j], table[i + 1, j - 1] + pairs(sequence[i], sequence[j])
                )
            for k in range(i + 1, j):
                table[i, j] = max(table[i, j], table[i, k] + table[k + 1, j])
    return table


@agrees(rng.integers(1, 99, (6, 6)).astype(np.int32), 0)
def test_shortest_paths(cost, source):
    distance, done = [float("inf")] * len(cost), [False] * len(cost)
    distance[source] = 0.0
    for _ in range(len(cost)):
        nearest = min((v for v in range(len(cost)) if not done[v]), key=lambda v: distance[v])
        done[nearest] = True
        for v, length in enumerate(cost[nearest]):
            if distance[nearest] + length < distance[v]:
                distance[v] = distance[nearest] + length
    for k in range(cost.shape[0]):
        cost[:] = np.minimum(cost, np.add.outer(cost[:, k], cost[k, :]))
    return distance


@agrees(rng.integers(0, 256, 20).astype(np.uint8))
def test_checksum(data, polynomial=0xA001):
    remainder = 0xFFFF
    for byte in data:
        bits = 0xFF & byte
        for _ in range(8):
            remainder = (
                (remainder >> 1) ^ polynomial if (remainder & 1) ^ (bits & 1) else remainder >> 1
            )
            bits >>= 1
    return ~remainder & 0xFFFF


@agrees(uniform(2, 6, 6, 2).astype(np.float32), uniform(3, 3, 2, 4).astype(np.float32))
def test_convolution_and_pooling_by_slices(images, filters):
    size = filters.shape[0]
    count, height, width, _ = images.shape
    out = np.empty((count, height - size + 1, width - size + 1, filters.shape[3]), dtype=np.float32)
    for i in range(out.shape[1]):
        for j in range(out.shape[2]):
            window = images[:, i : i + size, j : j + size, :, np.newaxis]
            out[:, i, j, :] = np.sum(window * filters[np.newaxis, :, :, :], axis=(1, 2, 3))
    pooled = np.empty([count, out.shape[1] // 2, out.shape[2] // 2, out.shape[3]], dtype=out.dtype)
    for i, j in np.ndindex(pooled.shape[1:3]):
        pooled[:, i, j, :] = np.max(out[:, 2 * i : 2 * i + 2, 2 * j : 2 * j + 2, :], axis=(1, 2))
    return np.reshape(pooled, (count, -1))


@agrees(
    [uniform(4, 3), uniform(2, 4)], [uniform(4, 1), uniform(2, 1)], uniform(3, 5), uniform(2, 5), 4
)
def test_backpropagation_by_hand(weights, biases, x, y, epochs):
    losses = []
    for epoch in range(epochs):
        activations = [x]
        for w, b in zip(weights, biases, strict=True):
            activations.append(1 / (1 + np.exp(-(np.dot(w, activations[-1]) + b))))
        delta = activations[-1] - y
        if epoch % 2 == 0:
            losses.append(np.mean(delta**2))
        for layer in reversed(range(len(weights))):
            delta = delta * activations[layer + 1] * (1 - activations[layer + 1])
            step, delta = delta.dot(activations[layer].T), weights[layer].T @ delta
            weights[layer] -= 0.1 * step
            biases[layer] = biases[layer] * 0.99
    return losses


@agrees(uniform(30, 2), 3)
def test_clustering(points, k):
    centres = points[:k]
    while True:
        labels = np.argmin(((points[:, None] - centres) ** 2).sum(axis=2), axis=1)
        moved = np.array([points[labels == j].mean(axis=0) for j in range(k)])
        if np.allclose(moved, centres):
            break
        centres = moved
    radius = np.hypot(*[points[:, axis] for axis in (0, 1)])
    return (
        centres,
        labels,
        np.histogram(radius, k, weights=points[:, 0])[0] / np.histogram(radius, k)[0],
    )


@agrees(uniform(5, 4, 9), 3)
def test_lattice_streaming_and_life(f, steps):
    directions = np.array(
        [[0, 0], [0, 1], [1, 0], [0, -1], [-1, 0], [1, 1], [1, -1], [-1, 1], [-1, -1]]
    )
    cells = (f[..., 0] > 0.5).astype(int)
    for _ in range(steps):
        for i, (dx, dy) in zip(range(9), directions, strict=True):
            f[:, :, i] = np.roll(np.roll(f[:, :, i], dx, axis=1), dy, axis=0)
        f[cells == 1, :] = f[cells == 1, :][:, [0, 3, 4, 1, 2, 8, 7, 6, 5]]
        neighbours = sum(
            np.roll(cells, (i, j), (0, 1)) for i in (-1, 0, 1) for j in (-1, 0, 1) if i or j
        )
        cells[...] = (neighbours == 3) | (cells & (neighbours == 2))
    return cells


@agrees(uniform(40))
def test_unpacking_an_array_into_a_call(x):
    def line(t, slope, offset):
        return slope * t + offset

    return line(x, *x[:2])

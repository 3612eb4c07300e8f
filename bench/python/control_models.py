"""The models of support/models.h in CasADi, and the function that each row of bench/control times.

CasADi stores a matrix by columns, so each function gives the transpose: its entries then come in
the order of ambigrad's. The transposes are symbolic, and cost nothing at run time.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import casadi as ca
import numpy as np

Symbol = Any  # an SX or MX matrix


def function(inputs: list[Symbol], results: list[Symbol], name: str = "peer") -> ca.Function:
    return ca.Function(name, inputs, results, {"cse": True})


# Of each link of the arm: the cosine and sine of its joint's frame about x, the joint's origin, the
# mass and its centre, and the inertia as xx, yy, zz, xy, xz, yz.
# fmt: off
LINKS = [
    ((1, 0), [0, 0, 0.333], 4.97, [0.0039, 0.0021, -0.0476],
     (0.703, 0.707, 0.0091, -0.0001, 0.0068, 0.0192)),
    ((0, -1), [0, 0, 0], 0.647, [-0.0031, -0.0287, 0.0035],
     (0.008, 0.0281, 0.026, -0.0039, 0.0103, 0.0007)),
    ((0, 1), [0, -0.316, 0], 3.23, [0.0275, 0.0393, -0.0665],
     (0.0372, 0.0362, 0.0108, -0.0048, -0.0114, -0.0128)),
    ((0, 1), [0.0825, 0, 0], 3.59, [-0.0532, 0.1044, 0.0275],
     (0.0259, 0.0196, 0.0283, 0.0078, -0.0013, 0.0086)),
    ((0, -1), [-0.0825, 0.384, 0], 1.23, [-0.012, 0.0411, -0.0384],
     (0.0355, 0.0295, 0.0086, -0.0021, -0.004, 0.0002)),
    ((0, 1), [0, 0, 0], 1.67, [0.0601, -0.0141, -0.0105],
     (0.002, 0.0044, 0.0054, 0.0001, -0.0012, 0.0003)),
    ((0, 1), [0.088, 0, 0], 0.736, [0.0105, -0.0043, 0.0616],
     (0.0125, 0.01, 0.0048, -0.0004, -0.0012, -0.0007)),
]
# fmt: on
JOINTS, ARM_BATCH = len(LINKS), 64


def acceleration_at(r: Symbol, a: Symbol, w: Symbol, dw: Symbol) -> Symbol:
    return a + ca.cross(dw, r) + ca.cross(w, ca.cross(w, r))


def arm_torques(x: Symbol) -> Symbol:
    z = ca.SX([0, 0, 1])
    w, dw, a = 0 * z, 0 * z, 9.81 * z
    rotations, forces, moments = [], [], []
    for i, ((cosine, sine), origin, mass, centre, (xx, yy, zz, xy, xz, yz)) in enumerate(LINKS):
        frame = ca.DM([[1, 0, 0], [0, cosine, -sine], [0, sine, cosine]])
        inertia = ca.DM([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]])
        c, s = ca.cos(x[i]), ca.sin(x[i])
        rotation = frame @ ca.blockcat([[c, -s, 0], [s, c, 0], [0, 0, 1]])
        a = rotation.T @ acceleration_at(ca.SX(origin), a, w, dw)
        carried, spin = rotation.T @ w, x[JOINTS + i] * z
        w, dw = carried + spin, rotation.T @ dw + ca.cross(carried, spin) + x[2 * JOINTS + i] * z
        force = mass * acceleration_at(ca.SX(centre), a, w, dw)
        rotations.append(rotation)
        forces.append(force)
        moments.append(inertia @ dw + ca.cross(w, inertia @ w) + ca.cross(ca.SX(centre), force))
    for i in range(JOINTS - 1, 0, -1):
        passed = rotations[i] @ forces[i]
        lever = ca.cross(ca.SX(LINKS[i][1]), passed)
        forces[i - 1] = forces[i - 1] + passed
        moments[i - 1] = moments[i - 1] + rotations[i] @ moments[i] + lever
    return ca.vertcat(*(moment[2] for moment in moments))


def arm_value() -> ca.Function:
    x = ca.SX.sym("x", 3 * JOINTS)
    return function([x], [arm_torques(x)])


def arm_jacobian(name: str = "peer") -> ca.Function:
    x = ca.SX.sym("x", 3 * JOINTS)
    return function([x], [ca.jacobian(arm_torques(x), x).T], name)


def arm_hessian() -> ca.Function:
    x = ca.SX.sym("x", 3 * JOINTS)
    return function([x], [ca.hessian(ca.sumsqr(arm_torques(x)) / 2, x)[0]])


def arm_batch() -> ca.Function:
    x = ca.MX.sym("x", 3 * JOINTS, ARM_BATCH)
    return function([x], [arm_jacobian("one").map(ARM_BATCH)(x)])


STATES, STAGE, STAGES = 13, 17, 50
UNKNOWNS, DEFECTS = STAGES * STAGE + STATES, STAGES * STATES
TIME_STEP, GRAVITY, MASS, DRAG, LEVER, YAW = 0.04, 9.81, 0.75, 0.1, 0.17, 0.016


def quadrotor_rates(x: Symbol, u: Symbol) -> Symbol:
    a, q, v, w = x[3], x[4:7], x[7:10], x[10:13]
    z, inertia = ca.DM([0, 0, 1]), ca.DM([0.0025, 0.0021, 0.0043])
    t = 2 * ca.cross(q, z)
    yaw = YAW * (u[0] + u[2] - u[1] - u[3])
    torque = ca.vertcat(LEVER * (u[1] - u[3]), LEVER * (u[2] - u[0]), yaw)
    return ca.vertcat(
        v,
        -0.5 * ca.dot(q, w),
        0.5 * (a * w + ca.cross(q, w)),
        ca.sum1(u) / MASS * (z + a * t + ca.cross(q, t)) - GRAVITY * z - DRAG * v,
        (torque - ca.cross(w, inertia * w)) / inertia,
    )


def quadrotor_step(stage: Symbol) -> Symbol:
    x, u = stage[:STATES], stage[STATES:]
    k1 = quadrotor_rates(x, u)
    k2 = quadrotor_rates(x + TIME_STEP / 2 * k1, u)
    k3 = quadrotor_rates(x + TIME_STEP / 2 * k2, u)
    k4 = quadrotor_rates(x + TIME_STEP * k3, u)
    return x + TIME_STEP / 6 * (k1 + k4 + 2 * (k2 + k3))


def by_stage(block: ca.Function, x: Symbol, *more: Symbol, last: ca.Sparsity) -> Symbol:
    """The block-diagonal matrix of `block` at each stage, and then of the empty block `last`.

    Differentiating one stage and mapping that is what an expert does, and is faster than
    differentiating through the map, as nlpsol would.
    """
    blocks = block.map(STAGES)(ca.reshape(x[: STAGES * STAGE], STAGE, STAGES), *more)
    return ca.sparsity_cast(blocks, ca.diagcat(*[block.sparsity_out(0)] * STAGES, last))


def mpc_jacobian() -> ca.Function:
    stage, x = ca.SX.sym("stage", STAGE), ca.MX.sym("x", UNKNOWNS)
    block = function([stage], [ca.jacobian(quadrotor_step(stage), stage).T], "block")
    later = [STAGE * (k + 1) + i for k in range(STAGES) for i in range(STATES)]
    of_later = ca.DM.triplet(later, range(DEFECTS), -ca.DM.ones(DEFECTS), UNKNOWNS, DEFECTS)
    return function([x], [by_stage(block, x, last=ca.Sparsity(STATES, 0)) + of_later])


def mpc_hessian() -> ca.Function:
    stage, weights = ca.SX.sym("stage", STAGE), ca.SX.sym("weights", STATES)
    curvature = ca.hessian(ca.dot(weights, quadrotor_step(stage)), stage)[0]
    block = function([stage, weights], [ca.triu(curvature)], "block")
    x, sigma = ca.MX.sym("x", UNKNOWNS), ca.MX.sym("sigma")
    multipliers = ca.MX.sym("multipliers", STATES, STAGES)
    part = np.arange(UNKNOWNS) % STAGE
    of_cost = ca.diag(2 * np.where(part < 3, 10, np.where(part < 10, 1, 0.1)))
    of_defects = by_stage(block, x, multipliers, last=ca.Sparsity(STATES, STATES))
    return function([x, sigma, multipliers], [of_defects + sigma * of_cost])


KNOT_SPACING = 0.4


def library_spline(coefficients: Symbol, x: Symbol) -> Symbol:
    knots = list(KNOT_SPACING * np.arange(-3, 7))
    return ca.bspline(x, coefficients, [knots], [3], 1, {"inline": True})


def written_spline(coefficients: Symbol, x: Symbol) -> Symbol:
    """The formula of support/reactions.c. SX cannot index by a symbol, so it selects."""
    position = x / KNOT_SPACING
    piece = ca.fmin(ca.fmax(ca.floor(position), 0), 2)
    t, u = position - piece, 1 - (position - piece)
    basis = ca.vertcat(u**3, 4 + t**2 * (3 * t - 6), 4 + u**2 * (3 * u - 6), t**3)
    near = sum((piece == k) * coefficients[k : k + 4] for k in range(3))
    return ca.dot(near, basis) / 6


def reactions(written: bool, jacobian: bool) -> ca.Function:
    kind, spline = (ca.SX, written_spline) if written else (ca.MX, library_spline)
    y, p = kind.sym("y", 3), kind.sym("p", 8)
    da = 1e4 * ca.exp(p[6]) * y[1] * y[2] - 0.04 * spline(p[:6], y[0]) * y[0]
    dc = 3e7 * ca.exp(p[7]) * y[1] ** 2
    rates = ca.vertcat(da, -da - dc, dc)
    return function([y, p], [ca.jacobian(rates, v).T for v in (y, p)] if jacobian else [rates])


PEERS: dict[str, Callable[[], ca.Function]] = {
    "arm/value": arm_value,
    "arm/jacobian": arm_jacobian,
    "arm/hessian": arm_hessian,
    "arm/batch": arm_batch,
    "mpc/jacobian": mpc_jacobian,
    "mpc/hessian": mpc_hessian,
    "reactions/value": lambda: reactions(written=False, jacobian=False),
    "reactions/jacobian": lambda: reactions(written=False, jacobian=True),
    "reactions/value_sx": lambda: reactions(written=True, jacobian=False),
    "reactions/jacobian_sx": lambda: reactions(written=True, jacobian=True),
}

"""CasADi loads the functions of examples/export_quadrotor.c, and plans a flight with them.

It runs in the folder of the exported files, which tools/try_export.sh has compiled to exported.so.
"""

import casadi as ca
import numpy as np

STATES, ROTORS, STAGES, HOVER = 13, 4, 15, 0.75 * 9.81 / 4
LIBRARY = "./exported.so"


def check_one_stage(stage: ca.Function) -> None:
    state, thrusts, reached = np.split(np.load("quadrotor_point.npy"), [STATES, STATES + ROTORS])
    np.testing.assert_allclose(stage(x=state, u=thrusts)["next"].full().ravel(), reached, 1e-12)
    both = ca.MX.sym("both", STATES + ROTORS)
    jacobian = ca.jacobian(stage(both[:STATES], both[STATES:]), both)
    slopes = ca.Function("slopes", [both], [jacobian])(np.r_[state, thrusts])
    np.testing.assert_allclose(slopes, np.load("quadrotor_slopes.npy"), atol=1e-12)
    # An input that is left out is zeros.
    np.testing.assert_array_equal(stage(x=state)["next"], stage(state, np.zeros(ROTORS)))


def check_sparse_entries() -> None:
    x, point = ca.SX.sym("x", 6), np.linspace(0.5, 3, 6)
    wanted = ca.Function("own", [x], [ca.jacobian(ca.sin(x[:4]) * x[2:] + x[0] ** 2, x)])(point)
    got = ca.external("sparse_slopes", LIBRARY)(point)
    assert got.sparsity() == wanted.sparsity()
    np.testing.assert_allclose(got, wanted, atol=1e-6)


def check_flight(stage: ca.Function) -> None:
    """From rest to a point 20 cm away, by multiple shooting."""
    start, goal = np.eye(STATES)[3], [0.1, -0.1, 0.15]
    problem = ca.Opti()
    x, u = problem.variable(STATES, STAGES + 1), problem.variable(ROTORS, STAGES)
    problem.minimize(ca.sumsqr(u - HOVER))
    problem.subject_to([x[:, 0] == start, x[:3, -1] == goal])
    problem.subject_to([x[:, k + 1] == stage(x[:, k], u[:, k]) for k in range(STAGES)])
    problem.set_initial(x, np.tile(start, (STAGES + 1, 1)).T)
    problem.set_initial(u, HOVER)
    quietly = {"print_level": 0, "sb": "yes", "tol": 1e-6, "constr_viol_tol": 1e-9}
    problem.solver(
        "ipopt", {"print_time": False}, {"hessian_approximation": "limited-memory", **quietly}
    )
    solution = problem.solve()
    flown = stage.mapaccum(STAGES)(start, solution.value(u)).full()
    np.testing.assert_allclose(flown[:3, -1], goal, atol=1e-6)
    print(f"CasADi {ca.__version__} has solved in {solution.stats()['iter_count']} iterations")


def main() -> None:
    stage = ca.external("stage", LIBRARY)
    check_one_stage(stage)
    check_sparse_entries()
    check_flight(stage)


if __name__ == "__main__":
    main()

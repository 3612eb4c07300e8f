/* Code for Eigen and double, with its type renamed. At t = 0 each right side has zeros that move.
 */
#include <Eigen/Dense>
#include <Eigen/SparseCholesky>

#include "support/renamed.hpp"

namespace {

template <class real> using matrix = Eigen::Matrix<real, Eigen::Dynamic, Eigen::Dynamic>;
template <class real> using vector = Eigen::Matrix<real, Eigen::Dynamic, 1>;

template <class real> struct results : std::vector<real> {
    void add(const matrix<real> &x) { this->insert(this->end(), x.data(), x.data() + x.size()); }
};

template <class real> matrix<real> positive_definite(int n, real t) {
    matrix<real> a(n, n);
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) a(i, j) = (i == j) * (2 + i) + cos(i + j + t) / (1 + i * j);
    return a;
}

template <class real> vector<real> right_side(real t) {
    vector<real> b(4);
    b << t, -2 * t, 7, 3 * t;
    return b;
}

/* Adds the solutions for a right side with some zeros, and for one with nothing else. */
template <class real, class Solver>
void solve(const Solver &solver, const matrix<real> &a, real t, results<real> &y) {
    for (const vector<real> &b : {right_side(t), vector<real>(vector<real>::Constant(4, t))}) {
        vector<real> x = solver.solve(b);
        cr_expect((a.lazyProduct(x) - b).norm() < 1e-13);
        y.add(x);
    }
}

struct cholesky_and_lu {
    template <class real> static std::vector<real> run(real t) {
        results<real> y;
        matrix<real> a = positive_definite(4, t);
        solve(a.llt(), a, t, y);
        solve(a.ldlt(), a, t, y);
        solve(a.partialPivLu(), a, t, y);
        y.push_back(a.determinant());
        cr_expect(a.isApprox(a * (1 + 1e-14)));
        return y;
    }
};

struct sparse_solves {
    template <class real> static std::vector<real> run(real t) {
        results<real> y;
        matrix<real> a = positive_definite(4, t), upper = a.template triangularView<Eigen::Upper>();
        Eigen::SparseMatrix<real> sparse = a.sparseView();
        solve(Eigen::SimplicialLDLT<Eigen::SparseMatrix<real>>(sparse), a, t, y);
        solve(sparse.template triangularView<Eigen::Upper>(), upper, t, y);
        return y;
    }
};

struct qr {
    template <class real> static std::vector<real> run(real t) {
        results<real> y;
        matrix<real> a = positive_definite(4, t);
        solve(a.colPivHouseholderQr(), a, t, y);
        return y;
    }
};

struct spectra {
    template <class real> static std::vector<real> run(real t) {
        results<real> y;
        matrix<real> a = positive_definite(4, t);
        Eigen::SelfAdjointEigenSolver<matrix<real>> eigen(a);
        y.add(eigen.eigenvalues());
        y.add(eigen.eigenvectors().cwiseAbs2());
        a(0, 3) += 1;
        Eigen::JacobiSVD<matrix<real>, Eigen::NoQRPreconditioner> svd(a, Eigen::ComputeFullU |
                                                                             Eigen::ComputeFullV);
        y.add(svd.singularValues());
        solve(svd, a, t, y);
        return y;
    }
};

/* From a side of 7, Eigen's products leave their plain loops for blocked kernels. */
struct mixed_with_double {
    template <class real> static std::vector<real> run(real t) {
        results<real> y;
        Eigen::MatrixXd c = positive_definite(9, 0.5).topRows(8);
        Eigen::VectorXd d = c.row(1);
        matrix<real> a = positive_definite(9, t).leftCols(8);
        vector<real> v = a.col(2);
        real s = 2 + t;
        y.add(c * a);
        y.add(a * c);
        y.add(a.transpose() * c.transpose());
        y.add(c * v);
        y.add(s * a * d.head(8));
        y.add(2 * v + d - s * d + v.cwiseProduct(d) / 3.0);
        y.push_back(v.dot(d));
        y.push_back(s + v.transpose() * v);
        y.push_back(std::sqrt(v.transpose() * v));
        return y;
    }
};

struct geometry {
    template <class real> static std::vector<real> run(real t) {
        using vector3 = Eigen::Matrix<real, 3, 1>;
        results<real> y;
        vector3 axis(1, t, 2);
        Eigen::Quaternion<real> turn(Eigen::AngleAxis<real>(t, axis.normalized()));
        y.add(turn.toRotationMatrix().inverse());
        y.add(Eigen::Matrix3d::Ones() * axis.cross(turn * vector3::UnitX()));
        y.add((axis.array() + 1).sqrt().max(0.5).matrix());
        return y;
    }
};

} // namespace

/* Each decomposition takes seconds to compile for each type, so the costly ones get one type. */
Test(eigen, cholesky_and_lu) {
    expect_right_slopes<cholesky_and_lu, dual_mode>();
    expect_right_slopes<cholesky_and_lu, jet_mode>();
    expect_right_slopes<cholesky_and_lu, taped_mode>();
}
Test(eigen, sparse_solves) { expect_right_slopes<sparse_solves, taped_mode>(); }
Test(eigen, qr) { expect_right_slopes<qr, jet_mode>(); }
Test(eigen, spectra) { expect_right_slopes<spectra, taped_mode>(); }
Test(eigen, mixed_with_double) { expect_right_slopes<mixed_with_double, dual_mode>(); }
Test(eigen, geometry) { expect_renaming_is_enough<geometry>(); }

/* What Eigen 3.4 or 5 must know of the scalars. Its templates are only declared here, so Eigen need
 * not be installed, and may be included before or after. */
#ifndef AMBIGRAD_CXX_EIGEN_HPP
#define AMBIGRAD_CXX_EIGEN_HPP

#include "complex.hpp"

namespace Eigen {

template <class T> struct NumTraits;
template <class T> struct GenericNumTraits;
template <class A, class B, class Op> struct ScalarBinaryOpTraits;
template <class Op, class A, class B> class CwiseBinaryOp;
template <class Op, class Plain> class CwiseNullaryOp;
template <class Scalar, int options, class StorageIndex> class SparseMatrix;

template <class R> struct NumTraits<ag::number<R>> : GenericNumTraits<ag::number<R>> {
    static ag::number<R> dummy_precision() { return 1e-12; } /* as for double */
};

/* Matrices of doubles and of scalars mix. */
template <class R, class Op> struct ScalarBinaryOpTraits<ag::number<R>, double, Op> {
    using ReturnType = ag::number<R>;
};
template <class R, class Op> struct ScalarBinaryOpTraits<double, ag::number<R>, Op> {
    using ReturnType = ag::number<R>;
};

/* By these, a triangular solve skips the zeros of its right side, which may yet have derivatives.
 */
namespace numext {
template <class X, class Y> inline bool equal_strict(const X &x, const Y &y);
template <class X, class Y> inline bool not_equal_strict(const X &x, const Y &y);

#define AG_STRICT_EQUALITY_(type, unused)                                                          \
    template <> inline bool equal_strict(const ag::number<type> &x, const ag::number<type> &y) {   \
        return x == y && !ag::varies(x) && !ag::varies(y);                                         \
    }                                                                                              \
    template <>                                                                                    \
    inline bool not_equal_strict(const ag::number<type> &x, const ag::number<type> &y) {           \
        return !equal_strict(x, y);                                                                \
    }
AG_SCALARS_(AG_STRICT_EQUALITY_, )
#undef AG_STRICT_EQUALITY_
} // namespace numext

namespace internal {

template <class Scalar> struct sqrt_impl;
template <class A, class B> struct scalar_product_op;
template <class Scalar> struct scalar_constant_op;
template <class Expression> struct blas_traits;
template <class Index, class A, int a_order, bool conjugate_a, class B, int b_order,
          bool conjugate_b, int result_order, int result_increment>
struct general_matrix_matrix_product;
template <class Triangle, class Right, int mode, int side, int order>
struct sparse_solve_triangular_selector;

/* The values of Eigen's constants, which cannot be declared alone. */
enum { ag_by_columns = 0, ag_lower = 1, ag_upper = 2, ag_unit_diagonal = 4 };

/* Eigen's own complex root takes shortcuts on the axes. */
template <class R> struct sqrt_impl<ag::complex_of<R>> {
    static ag::complex_of<R> run(const ag::complex_of<R> &z) { return ag::sqrt(z); }
};

/* In (s A) v, Eigen would take the factor s out of the product and convert it to the type of v,
 * which may be double. So a multiple by a scalar counts as any other expression. */
template <class Expression> struct ag_keeps_its_factor {
    using Scalar = typename Expression::Scalar;
    using ExtractType = const Expression &;
    using _ExtractType = Expression; // NOLINT(bugprone-reserved-identifier): Eigen 3.4's name
    using ExtractType_ = Expression;
    using DirectLinearAccessType = typename Expression::PlainObject;
    enum { IsComplex = 0, IsTransposed = 0, NeedToConjugate = 0 };
    enum { HasUsableDirectAccess = 0, HasScalarFactor = 0 };
    static ExtractType extract(const Expression &x) { return x; }
    static Scalar extractScalarFactor(const Expression &) { return 1; }
};

template <class R> using ag_times = scalar_product_op<ag::number<R>, ag::number<R>>;
template <class R, class Plain>
using ag_factor = const CwiseNullaryOp<scalar_constant_op<ag::number<R>>, Plain>;

template <class R, class Plain, class X>
struct blas_traits<CwiseBinaryOp<ag_times<R>, ag_factor<R, Plain>, X>>
    : ag_keeps_its_factor<CwiseBinaryOp<ag_times<R>, ag_factor<R, Plain>, X>> {};
template <class R, class Plain, class X>
struct blas_traits<CwiseBinaryOp<ag_times<R>, X, ag_factor<R, Plain>>>
    : ag_keeps_its_factor<CwiseBinaryOp<ag_times<R>, X, ag_factor<R, Plain>>> {};
template <class R, class Plain, class Other>
struct blas_traits<CwiseBinaryOp<ag_times<R>, ag_factor<R, Plain>, ag_factor<R, Other>>>
    : ag_keeps_its_factor<CwiseBinaryOp<ag_times<R>, ag_factor<R, Plain>, ag_factor<R, Other>>> {};

/* c += factor a b, for large matrices of which one holds doubles. Eigen's kernel cannot mix them.
 */
template <class Index, class A, int a_order, class B, int b_order> struct ag_mixed_product {
    struct Traits {
        enum { mr = 1, nr = 1 };
    };
    template <class C, class... Unused>
    static void run(Index rows, Index columns, Index depth, const A *a, Index a_stride, const B *b,
                    Index b_stride, C *c, Index c_increment, Index c_stride, C factor,
                    Unused &&...) {
        for (Index j = 0; j < columns; j++)
            for (Index i = 0; i < rows; i++) {
                C sum = 0;
                for (Index k = 0; k < depth; k++)
                    sum += a[a_order == ag_by_columns ? i + k * a_stride : i * a_stride + k] *
                           b[b_order == ag_by_columns ? k + j * b_stride : k * b_stride + j];
                c[i * c_increment + j * c_stride] += factor * sum;
            }
    }
};

template <class Index, class R, int a_order, int b_order, int increment>
struct general_matrix_matrix_product<Index, ag::number<R>, a_order, false, double, b_order, false,
                                     ag_by_columns, increment>
    : ag_mixed_product<Index, ag::number<R>, a_order, double, b_order> {};
template <class Index, class R, int a_order, int b_order, int increment>
struct general_matrix_matrix_product<Index, double, a_order, false, ag::number<R>, b_order, false,
                                     ag_by_columns, increment>
    : ag_mixed_product<Index, double, a_order, ag::number<R>, b_order> {};

/* A sparse triangular solve by columns. Eigen's skips every zero of the right side, by `!=`. */
template <class Triangle, int mode, int side> struct ag_sparse_substitution {
    template <class Right> static void run(const Triangle &triangle, Right &x) {
        using Index = decltype(triangle.cols());
        using Entry = typename Triangle::InnerIterator;
        for (Index column = 0; column < x.cols(); column++)
            for (Index done = 0; done < triangle.cols(); done++) {
                Index j = side == ag_lower ? done : triangle.cols() - 1 - done;
                auto &known = x.coeffRef(j, column);
                if (known == 0 && !ag::varies(known)) continue;
                if (!(mode & ag_unit_diagonal)) known /= triangle.coeff(j, j);
                for (Entry entry(triangle, j); entry; ++entry)
                    if (side == ag_lower ? entry.index() > j : entry.index() < j)
                        x.coeffRef(entry.index(), column) -= known * entry.value();
            }
    }
};

#define AG_SPARSE_SUBSTITUTION_(qualifier, side)                                                   \
    template <class R, int options, class StorageIndex, class Right, int mode>                     \
    struct sparse_solve_triangular_selector<                                                       \
        qualifier SparseMatrix<ag::number<R>, options, StorageIndex>, Right, mode, side,           \
        ag_by_columns>                                                                             \
        : ag_sparse_substitution<SparseMatrix<ag::number<R>, options, StorageIndex>, mode, side> { \
    };
AG_SPARSE_SUBSTITUTION_(, ag_lower)
AG_SPARSE_SUBSTITUTION_(, ag_upper)
AG_SPARSE_SUBSTITUTION_(const, ag_lower)
AG_SPARSE_SUBSTITUTION_(const, ag_upper)
#undef AG_SPARSE_SUBSTITUTION_

} // namespace internal
} // namespace Eigen

#endif

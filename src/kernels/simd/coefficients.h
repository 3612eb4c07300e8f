/* Written by tools/fit_coefficients.py. The constant term comes first. */
#ifndef AG_KERNELS_SIMD_COEFFICIENTS_H
#define AG_KERNELS_SIMD_COEFFICIENTS_H

/* relative error before rounding: 1.3e-08 */
static const float expm1_terms_f32[] = {4.999999814e-01F, 1.666654317e-01F, 4.166720208e-02F,
                                        8.366581458e-03F, 1.388248959e-03F};

/* relative error before rounding: 1.8e-17 */
static const double expm1_terms_f64[] = {
    0.5000000000000006,     0.16666666666666588,   0.041666666666575994,   0.008333333333389396,
    0.001388888893182311,   0.0001984126971960846, 2.4801504951427228e-05, 2.755740670361393e-06,
    2.7626170700625244e-07, 2.5054151013445985e-08};

/* relative error before rounding: 4.6e-09 */
static const float log1p_unit_terms_f32[] = {6.666641216e-01F, 4.002175996e-01F, 2.799806555e-01F,
                                             2.803012696e-01F};

/* relative error before rounding: 1.3e-18 */
static const double log1p_unit_terms_f64[] = {
    0.666666666666663,   0.4000000000015847,  0.28571428547689537, 0.22222223980460262,
    0.18181743530314248, 0.15386568655023958, 0.13300854974361614, 0.12107053923162786,
    0.08335752090151594, 0.17026850541260116};

/* relative error before rounding: 8.1e-10 */
static const float log_terms_f32[] = {6.666677711e-01F, 3.997744215e-01F, 2.987462583e-01F};

/* relative error before rounding: 1.3e-18 */
static const double log_terms_f64[] = {0.6666666666666735,  0.39999999999406305, 0.2857142874438797,
                                       0.22222198353982522, 0.18183576419419092, 0.1531372382140915,
                                       0.14799386408020193};

/* relative error before rounding: 3.6e-09 */
static const float sin_terms_f32[] = {-1.666665480e-01F, 8.332168794e-03F, -1.951599762e-04F};

/* relative error before rounding: 3.5e-18 */
static const double sin_terms_f64[] = {-0.16666666666666632,    0.0083333333333222,
                                       -0.00019841269829629166, 2.7557313627641976e-06,
                                       -2.5050747710979712e-08, 1.589617392032858e-10};

/* relative error before rounding: 5.5e-11 */
static const float cos_terms_f32[] = {-4.999999972e-01F, 4.166662280e-02F, -1.388674664e-03F,
                                      2.438880194e-05F};

/* relative error before rounding: 3.4e-20 */
static const double cos_terms_f64[] = {-0.5,
                                       0.041666666666666484,
                                       -0.0013888888888863387,
                                       2.4801587284734466e-05,
                                       -2.7557313266489016e-07,
                                       2.0875599227717017e-09,
                                       -1.1354046845572684e-11};

/* relative error before rounding: 6.3e-09 */
static const float erfc_terms_f32[] = {1.128379572e+00F, 1.670263094e+00F, 1.095555157e+00F,
                                       3.731282465e-01F, 5.800203675e-02F};
static const float erfc_divisor_f32[] = {1.000000000e+00F, 1.238086486e+00F, 7.311590947e-01F,
                                         2.289631700e-01F, 3.272453229e-02F};

/* relative error before rounding: 5.1e-17 */
static const double erfc_terms_f64[] = {
    1.1283791670955035, 2.745031115972649,     3.209391732572578,   2.343366091395274,
    1.1728341316036264, 0.4170505757080179,    0.10561208490554938, 0.018463734414202997,
    0.0020410221539217, 0.00011052923005722807};
static const double erfc_divisor_f64[] = {1.0,
                                          2.1905682445373973,
                                          2.3738921454513955,
                                          1.6343718723033271,
                                          0.7800929286698663,
                                          0.2666007197710087,
                                          0.06522922345350435,
                                          0.01105539406376646,
                                          0.0011867059857002967,
                                          6.235944027564915e-05};

/* relative error before rounding: 9.4e-09 */
static const float erf_terms_f32[] = {-1.000000743e+00F, -7.981529181e-01F, -2.051271000e-01F};
static const float erf_divisor_f32[] = {1.000000000e+00F, 1.550421064e+00F, 8.713290271e-01F,
                                        1.815142241e-01F};

/* relative error before rounding: 2.8e-18 */
static const double erf_terms_f64[] = {
    -1.0000000000000007,  -1.6784455263661902,   -1.2935845163282862,   -0.5741657100407443,
    -0.15399872036439097, -0.023668396846082657, -0.0016362616150519937};
static const double erf_divisor_f64[] = {1.0,
                                         2.4306983044299137,
                                         2.6220840684691984,
                                         1.6321876938875863,
                                         0.6355075672688252,
                                         0.15548025525231426,
                                         0.022260720490414037,
                                         0.0014500980824376213};

#endif

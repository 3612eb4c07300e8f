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

/* relative error before rounding: 8.1e-10 */
static const float log_terms_f32[] = {6.666677711e-01F, 3.997744215e-01F, 2.987462583e-01F};

/* relative error before rounding: 1.3e-18 */
static const double log_terms_f64[] = {0.6666666666666735,  0.39999999999406305, 0.2857142874438797,
                                       0.22222198353982522, 0.18183576419419092, 0.1531372382140915,
                                       0.14799386408020193};

/* relative error before rounding: 4.6e-09 */
static const float log1p_unit_terms_f32[] = {6.666641216e-01F, 4.002175996e-01F, 2.799806555e-01F,
                                             2.803012696e-01F};

/* relative error before rounding: 1.3e-18 */
static const double log1p_unit_terms_f64[] = {
    0.666666666666663,   0.4000000000015847,  0.28571428547689537, 0.22222223980460262,
    0.18181743530314248, 0.15386568655023958, 0.13300854974361614, 0.12107053923162786,
    0.08335752090151594, 0.17026850541260116};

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
static const float erfc_terms_f32[] = {1.000000000e+00F, 1.238086486e+00F, 7.311590947e-01F,
                                       2.289631700e-01F, 3.272453229e-02F};
static const float erfc_divisor_f32[] = {1.000000000e+00F, 2.366466059e+00F, 2.401422188e+00F,
                                         1.324518327e+00F, 4.058527788e-01F, 5.800203676e-02F};

/* relative error before rounding: 5.1e-17 */
static const double erfc_terms_f64[] = {1.0,
                                        2.1905682443917573,
                                        2.373892145153521,
                                        1.6343718720030194,
                                        0.7800929284796733,
                                        0.2666007196890549,
                                        0.06522922342897015,
                                        0.011055394058770672,
                                        0.0011867059850624111,
                                        6.235944023584062e-05};
static const double erfc_divisor_f64[] = {1.0,
                                          3.318947411487261,
                                          5.118923260961833,
                                          4.843763604199688,
                                          3.123459019464571,
                                          1.4394348510163488,
                                          0.48227979901187085,
                                          0.1166674789252648,
                                          0.01965044039101321,
                                          0.0021033815930667265,
                                          0.00011052922998666927};

/* relative error before rounding: 8.8e-09 */
static const float erf_terms_f32[] = {1.128379177e+00F, 7.513369835e-01F, 1.857952272e-01F,
                                      -3.046162016e-04F};
static const float erf_divisor_f32[] = {1.000000000e+00F, 1.552082942e+00F, 8.734715057e-01F,
                                        1.823203899e-01F};

/* relative error before rounding: 1.6e-17 */
static const double erf_terms_f64[] = {
    1.1283791670955126,  1.8004884171433502,   1.3595715648747655,   0.5991004333522186,
    0.16105411607637735, 0.024990667925193857, 0.0017560148549892703};
static const double erf_divisor_f64[] = {1.0,
                                         2.4818682396910177,
                                         2.7377207206452288,
                                         1.7457153883643763,
                                         0.69776589136234,
                                         0.17570993037249383,
                                         0.02598156860494269,
                                         0.0017560090664803078};

#endif

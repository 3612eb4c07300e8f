/* Firmware: ag_dual and ag_jet, from the headers and libm alone. */
#include <ambigrad/scalar.h>

AG_BODY(swing, { y[0] = ag_add(ag_mul(ag_sin(x[0]), ag_exp(x[1])), ag_sqrt(ag_mul(x[0], x[1]))); })

/* So that the compiler cannot work out the answer. */
static volatile double angle = 0.5, growth = 2;

static int differs(double got, double wanted) { return !(fabs(got - wanted) < 1e-13); }

int main(void) {
    const double a = angle, b = growth;
    const double by_a = cos(a) * exp(b) + sqrt(b / a) / 2, by_b = sin(a) * exp(b) + sqrt(a / b) / 2;
    ag_dual duals[] = {{a, {1}}, {b, {0}}}, dual;
    ag_jet jets[] = {ag_jet_seed(a, 0), ag_jet_seed(b, 1)}, jet;
    swing_ag_dual(duals, &dual, NULL);
    swing_ag_jet(jets, &jet, NULL);
    return differs(dual.tangent[0], by_a) || differs(jet.tangent[0], by_a) ||
           differs(jet.tangent[1], by_b);
}

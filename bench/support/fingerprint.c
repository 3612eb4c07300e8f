#include "fingerprint.h"

#include "support/compare.h"
#include "workloads.h"

#include <math.h>

enum { DIRECTION_STREAM = 300 };

fingerprint fingerprint_of(ag_list tensors) {
    rng direction = stream_of(DIRECTION_STREAM);
    double squares = 0, projection = 0;
    for (int k = 0; k < tensors.count; k++) {
        ag_tensor *x = tensors.at[k];
        bool pairs = is_complex(ag_dtype_of(x));
        const double *numbers = ag_data(ag_cast(x, pairs ? AG_C128 : AG_F64));
        for (int64_t i = 0, count = numbers ? ag_count(x) << pairs : 0; i < count; i++) {
            squares += numbers[i] * numbers[i];
            projection += numbers[i] * random_real(&direction, -1, 1);
        }
        if (isfinite(squares)) continue;
        ag_fail(ag_context_of(x), "a result is not finite");
        return (fingerprint){0, 0};
    }
    return (fingerprint){sqrt(squares), projection};
}

bool fingerprints_agree(fingerprint a, fingerprint b, double tolerance) {
    return fabs(a.norm - b.norm) <= tolerance * a.norm &&
           fabs(a.projection - b.projection) <= tolerance * a.norm;
}

void print_fingerprint(fingerprint f) {
    printf("\"norm\": %.17g, \"projection\": %.17g", f.norm, f.projection);
}

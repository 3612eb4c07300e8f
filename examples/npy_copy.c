/* npy_copy IN OUT: loads a .npy file, prints the tensor and saves it. */
#include <ambigrad/ambigrad.h>

int main(int argc, char **argv) {
    if (argc != 3) {
        fputs("usage: npy_copy IN.npy OUT.npy\n", stderr);
        return 2;
    }
    ag_ctx *ctx = ag_ctx_new(NULL);
    ag_tensor *x = ag_load_npy(ctx, argv[1]);
    ag_print(stdout, x);
    ag_code failed = ag_save_npy(argv[2], x);
    if (failed) fprintf(stderr, "%s\n", ag_message(ctx));
    ag_ctx_free(ctx);
    return failed != AG_OK;
}

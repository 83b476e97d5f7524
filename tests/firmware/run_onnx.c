/* Runs an ONNX file through onnxruntime's C API. Usage: run_onnx FILE ROWS COLUMNS OUTPUT BYTES [OUTPUT BYTES]...
 * The rows come from standard input, and the outputs' bytes go to standard output.
 * The wheel has no header, so functions are taken by their place in OrtApi, a table that only ever grows at its end. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { ERROR_MESSAGE = 2, CREATE_ENV = 3, NO_TELEMETRY = 6, CREATE_SESSION = 7, RUN = 9, CREATE_OPTIONS = 10 };
enum { SET_THREADS = 24, TENSOR_WITH_DATA = 49, TENSOR_DATA = 51, CPU_MEMORY_INFO = 69 };
enum { API_VERSION = 15, LOG_ERRORS = 3, FLOAT = 1 };

typedef void *(*function)();
const struct { const function *(*get_api)(uint32_t version); } *OrtGetApiBase(void);
static const function *api;

static void must(void *status)
{
    if (status) {
        fprintf(stderr, "%s\n", (const char *)api[ERROR_MESSAGE](status));
        exit(1);
    }
}

int main(int argc, char **argv)
{
    void *env, *options, *session, *memory, *input;
    const char *input_name = "input";
    const int64_t shape[2] = {atoi(argv[2]), atoi(argv[3])};
    const size_t size = shape[0] * shape[1] * sizeof(float);
    float *rows = malloc(size);

    if (fread(rows, 1, size, stdin) != size)
        return 1;
    api = OrtGetApiBase()->get_api(API_VERSION);
    must(api[CREATE_ENV](LOG_ERRORS, "test", &env));
    must(api[NO_TELEMETRY](env));
    must(api[CREATE_OPTIONS](&options));
    must(api[SET_THREADS](options, 1));
    must(api[CREATE_SESSION](env, argv[1], options, &session));
    must(api[CPU_MEMORY_INFO](0, 0, &memory));
    must(api[TENSOR_WITH_DATA](memory, rows, size, shape, (size_t)2, FLOAT, &input));
    for (int i = 4; i + 1 < argc; i += 2) {
        void *output = NULL, *data;
        must(api[RUN](session, NULL, &input_name, &input, (size_t)1, &argv[i], (size_t)1, &output));
        must(api[TENSOR_DATA](output, &data));
        fwrite(data, 1, atoi(argv[i + 1]), stdout);
    }
    fflush(stdout);
    _Exit(0);
}

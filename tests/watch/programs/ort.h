/* As much of the C API as the test programs need, by slot, so that they need no header of ONNX Runtime's. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

typedef void *(*Function)();
enum { GET_ERROR = 2, CREATE_ENV = 3, CREATE_SESSION = 7, FROM_ARRAY = 8, CREATE_OPTIONS = 10 };
enum { CREATE_TENSOR = 48, DEFAULT_ALLOCATOR = 78, RELEASE_VALUE = 96 };

static Function *api;
static void *environment, *options, *session;

static void check(void *status) {
    if (status) {
        fprintf(stderr, "Ort::Exception: %s\n", (char *)api[GET_ERROR](status));
        exit(1);
    }
}

static void start(const char *path) {
    void *library = dlopen(path, RTLD_NOW);
    if (!library) {
        fprintf(stderr, "%s\n", dlerror());
        exit(1);
    }
    Function *base = ((Function)dlsym(library, "OrtGetApiBase"))();
    api = base[0](16);
    check(api[CREATE_ENV](2, "test", &environment));
    check(api[CREATE_OPTIONS](&options));
}

static void load(const char *model) { check(api[CREATE_SESSION](environment, model, options, &session)); }

/* A NIF that loads a model, as a binding would. */
#include <erl_nif.h>

#include "ort.h"

static ERL_NIF_TERM load_model(ErlNifEnv *env, int count, const ERL_NIF_TERM terms[]) {
    char library[4096], model[4096];
    enif_get_string(env, terms[0], library, sizeof library, ERL_NIF_LATIN1);
    enif_get_string(env, terms[1], model, sizeof model, ERL_NIF_LATIN1);
    start(library);
    load(model);
    return enif_make_atom(env, "ok");
}

static ErlNifFunc functions[] = {{"load", 2, load_model, ERL_NIF_DIRTY_JOB_CPU_BOUND}};
ERL_NIF_INIT(Elixir.Native, functions, NULL, NULL, NULL, NULL)

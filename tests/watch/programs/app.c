/* app LIBRARY MODEL load|memory|release-twice|own-crash|two-copies [SECOND-LIBRARY] */
#include <string.h>

#include "ort.h"

int main(int count, char **words) {
    const char *action = words[3];
    start(words[1]);
    if (!strcmp(action, "memory")) {
        static char bytes[1 << 20];
        size_t size = fread(bytes, 1, sizeof bytes, fopen(words[2], "rb"));
        check(api[FROM_ARRAY](environment, bytes, size, options, &session));
        return 0;
    }
    load(words[2]);
    if (!strcmp(action, "release-twice")) {
        void *allocator, *value;
        int64_t shape[] = {4};
        check(api[DEFAULT_ALLOCATOR](&allocator));
        check(api[CREATE_TENSOR](allocator, shape, (size_t)1, 1, &value));
        api[RELEASE_VALUE](value);
        api[RELEASE_VALUE](value);
    }
    if (!strcmp(action, "own-crash")) *(volatile int *)0 = count;
    if (!strcmp(action, "two-copies")) start(words[4]);
    return 0;
}

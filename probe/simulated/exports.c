/* A weak definition of every name in exports.txt, which the simulated ones replace when linked. */
#include <string.h>

#include "simulated.h"

#define EXPORT(name) \
    __attribute__((weak)) int name(void) { return unsupported(#name); }
#include EXPORTS
#undef EXPORT

static const struct {
    const char *name;
    int (*function)(void);
} functions[] = {
#define EXPORT(name) {#name, name},
#include EXPORTS
};

void *own_function(const char *name) {
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++)
        if (strcmp(functions[i].name, name) == 0) return (void *)functions[i].function;
    return NULL;
}

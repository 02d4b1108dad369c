/* What the simulated driver and runtime share. */
#include <stddef.h>
#include <stdint.h>

#define PRIVATE __attribute__((visibility("hidden")))

/* The driver and the runtime use the same numbers for these. */
enum {
    SUCCESS = 0,
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    NOT_INITIALIZED = 3,
    STUB_LIBRARY = 34,
    INSUFFICIENT_DRIVER = 35,
    INVALID_DEVICE = 101,
    INVALID_CONTEXT = 201,
    INVALID_HANDLE = 400,
    NOT_FOUND = 500,
    NOT_SUPPORTED = 801,
};

enum { PER_THREAD_STREAM = 2 };

/* Records a call that is not simulated, and returns NOT_SUPPORTED. */
PRIVATE int unsupported(const char *function);

/* The library's own definition of an exported name, or NULL. */
PRIVATE void *own_function(const char *name);

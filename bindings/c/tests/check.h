/* Assertions that no build turns off. */
#include <kernlet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) \
    ((condition) ? (void)0 \
                 : (fprintf(stderr, "%s:%d: %s\nlast error: %s\n", __FILE__, __LINE__, #condition, kernlet_last_error()), \
                    exit(1)))
#define OK(call) CHECK((call) == KERNLET_OK)
#define FAILS(call, status, words) CHECK((call) == (status) && strstr(kernlet_last_error(), words))

static const char SCALE[] = "@group(0) @binding(0) var<storage> x: array<u32>;\n"
                            "@group(0) @binding(1) var<storage, read_write> y: array<u32>;\n"
                            "var<immediate> factor: u32;\n"
                            "@compute @workgroup_size(4) fn scale(@builtin(global_invocation_id) id: vec3u) {\n"
                            "    y[id.x] += x[id.x] * factor;\n"
                            "}";

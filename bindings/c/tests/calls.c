/* Every call, used rightly and wrongly. Its argument is the folder `tests/compatibility/format-1`. */
#define _GNU_SOURCE
#include "check.h"
#include <sys/mman.h>
#include <unistd.h>

static const size_t FOUR[] = {4};

static kernlet_status scale(kernlet_handle kernel, kernlet_handle x, kernlet_handle y, uint32_t factor) {
    kernlet_argument arguments[] = {{.tensor = x}, {.tensor = y}, {.params = &factor, .size = sizeof factor}};
    return kernlet_run(&(kernlet_command){.what = kernel, .arguments = arguments, .argument_count = 3, .grid = {4}});
}

static uint32_t last(kernlet_handle tensor) {
    uint32_t words[4];
    OK(kernlet_tensor_read(tensor, words, sizeof words));
    return words[3];
}

static void kernels_and_bundles(kernlet_handle device) {
    kernlet_handle kernel, x, y, bundle, view;
    OK(kernlet_kernel_compile(device, SCALE, "scale", &kernel));
    OK(kernlet_tensor_create(device, KERNLET_U32, FOUR, 1, &x));
    OK(kernlet_tensor_create(device, KERNLET_U32, FOUR, 1, &y));
    OK(kernlet_tensor_write(x, (uint32_t[]){1, 2, 3, 4}, 16));
    OK(scale(kernel, x, y, 10));
    CHECK(last(y) == 40);

    uint32_t factor = 100, word;
    kernlet_argument arguments[] = {{.tensor = x}, {.tensor = y}, {.params = &factor, .size = 4}};
    kernlet_command once = {kernel, arguments, 3, {1, 1, 1}, true};
    OK(kernlet_bundle_record(device, (kernlet_command[]){once, once}, 2, &bundle));
    OK(kernlet_tensor_rows(y, 3, 1, &view));
    FAILS(scale(kernel, x, x, 1), KERNLET_BAD_ARGUMENT, "`y`");
    /* The bundle and the view keep what they use. */
    OK(kernlet_free(kernel));
    OK(kernlet_free(x));
    OK(kernlet_free(y));
    OK(kernlet_run(&(kernlet_command){.what = bundle}));
    OK(kernlet_device_submit(device, false));
    OK(kernlet_tensor_read(view, &word, 4));
    CHECK(word == 840);
    FAILS(kernlet_run(&once), KERNLET_BAD_HANDLE, "live tensor");
    OK(kernlet_free(bundle));
    OK(kernlet_free(view));
}

static void imported_memory(kernlet_handle device) {
    static _Alignas(4096) uint32_t memory[1024];
    kernlet_handle kernel, own, file, y;
    int descriptor = memfd_create("frame", 0);
    CHECK(write(descriptor, (uint32_t[]){0, 0, 0, 7}, 16) == 16);
    FAILS(kernlet_import_file(device, descriptor, 17, &file), KERNLET_BAD_ARGUMENT, "17");
    FAILS(kernlet_import_file(device, -1, 16, &file), KERNLET_BAD_ARGUMENT, "descriptor");
    OK(kernlet_import_file(device, descriptor, 16, &file));
    close(descriptor);
    OK(kernlet_import_memory(device, memory, sizeof memory, &own));
    OK(kernlet_kernel_compile(device, SCALE, NULL, &kernel));
    OK(kernlet_tensor_create(device, KERNLET_U32, FOUR, 1, &y));
    CHECK(scale(kernel, own, y, 1) == KERNLET_BAD_ARGUMENT);
    for (uint32_t frame = 1; frame <= 2; frame++) {
        memory[3] = frame;
        OK(kernlet_import_acquire(own));
        OK(scale(kernel, own, y, 10));
        OK(kernlet_import_release(own));
    }
    OK(kernlet_import_acquire(file));
    OK(scale(kernel, file, y, 1));
    CHECK(last(y) == 37);
    FAILS(kernlet_import_acquire(y), KERNLET_BAD_ARGUMENT, "not imported");
    for (kernlet_handle *each = (kernlet_handle[]){kernel, own, file, y, 0}; *each; each++) {
        OK(kernlet_free(*each));
    }
}

/* It adds each row of `counts`, weighed by 1, 10 and 100, to a state that starts as 100 and -100. */
static void programs(kernlet_handle device) {
    kernlet_handle program;
    kernlet_port_info counts, balance;
    kernlet_tensor_info info;
    size_t inputs, outputs;
    int32_t got[2];
    OK(kernlet_program_open(device, "balance.knp", &program));
    OK(kernlet_program_ports(program, &inputs, &outputs));
    CHECK(inputs == 1 && outputs == 2);
    OK(kernlet_program_input(program, 0, &counts));
    OK(kernlet_program_output(program, 0, &balance));
    OK(kernlet_tensor_describe(counts.tensor, &info));
    CHECK(!strcmp(counts.name, "counts") && counts.scale == 0.5f && counts.zero_point == -1);
    CHECK(info.element == KERNLET_I8 && info.rank == 2 && info.shape[1] == 3 && info.bytes == 6);
    for (int run = 0; run < 3; run++) {
        if (run == 2) {
            OK(kernlet_program_reset(program));
        }
        OK(kernlet_tensor_write(counts.tensor, (int8_t[]){1, 2, -1, -4, -3, 1}, 6));
        OK(kernlet_run(&(kernlet_command){.what = program}));
        OK(kernlet_tensor_read(balance.tensor, got, sizeof got));
        CHECK(got[0] == (run == 1 ? -58 : 21));
    }
    FAILS(kernlet_program_output(program, 2, &balance), KERNLET_BAD_ARGUMENT, "2");
    FAILS(kernlet_program_bind(program, 0, counts.tensor), KERNLET_BAD_ARGUMENT, "its own tensor");
    OK(kernlet_free(program));
    OK(kernlet_tensor_read(balance.tensor, got, sizeof got));
    OK(kernlet_free(counts.tensor));
    OK(kernlet_free(balance.tensor));
}

static void packages(kernlet_handle device) {
    static char bytes[1 << 16];
    kernlet_handle kernel;
    FILE *file = fopen("words.knl", "rb");
    size_t size = fread(bytes, 1, sizeof bytes, file);
    fclose(file);
    OK(kernlet_kernel_load(device, bytes, size, &kernel));
    OK(kernlet_free(kernel));
    CHECK(kernlet_kernel_load(device, bytes, size / 2, &kernel) == KERNLET_BAD_SOURCE);
}

static void mistakes(kernlet_handle device) {
    kernlet_handle none = 0, x, other, kernel;
    char bytes[16];
    FAILS(kernlet_device_open(&(kernlet_options){.backend = "cuda"}, &none), KERNLET_BAD_ARGUMENT, "cuda");
    FAILS(kernlet_device_open(&(kernlet_options){.board = "pi"}, &none), KERNLET_BAD_ARGUMENT, "raspberry-pi-5");
    FAILS(kernlet_device_open(NULL, NULL), KERNLET_BAD_ARGUMENT, "null");
    FAILS(kernlet_tensor_create(0, KERNLET_U8, FOUR, 1, &none), KERNLET_BAD_HANDLE, "device");
    FAILS(kernlet_tensor_create(device, 99, FOUR, 1, &none), KERNLET_BAD_ARGUMENT, "99");
    FAILS(kernlet_tensor_create(device, KERNLET_U8, NULL, 1, &none), KERNLET_BAD_ARGUMENT, "null");
    FAILS(kernlet_tensor_create(device, KERNLET_U8, (size_t[]){1 << 21}, 1, &none), KERNLET_OUT_OF_MEMORY, "2097152");
    FAILS(kernlet_kernel_compile(device, "fn (", NULL, &none), KERNLET_BAD_SOURCE, "fn (");
    FAILS(kernlet_kernel_compile(device, "\xff", NULL, &none), KERNLET_BAD_ARGUMENT, "UTF-8");
    FAILS(kernlet_program_open(device, "absent.tflite", &none), KERNLET_BAD_SOURCE, "absent.tflite");
    FAILS(kernlet_program_load(device, "not a model", 11, &none), KERNLET_BAD_SOURCE, "TFL3");
    FAILS(kernlet_run(NULL), KERNLET_BAD_ARGUMENT, "null");
    FAILS(kernlet_run(&(kernlet_command){.what = device}), KERNLET_BAD_HANDLE, "kernel");
    CHECK(none == 0);

    OK(kernlet_device_open(&(kernlet_options){.backend = "soft", .pool = 4096, .threads = 1}, &other));
    OK(kernlet_kernel_compile(device, SCALE, NULL, &kernel));
    OK(kernlet_tensor_create(other, KERNLET_U32, FOUR, 1, &x));
    CHECK(scale(kernel, x, x, 1) == KERNLET_BAD_HANDLE);
    FAILS(kernlet_tensor_read(x, bytes, 15), KERNLET_BAD_ARGUMENT, "15");
    FAILS(kernlet_tensor_write(x, bytes, SIZE_MAX), KERNLET_BAD_ARGUMENT, "length");
    /* A tensor outlives the handle of its device. */
    OK(kernlet_free(other));
    CHECK(last(x) == 0);
    OK(kernlet_free(x));
    OK(kernlet_free(kernel));
    FAILS(kernlet_free(x), KERNLET_BAD_HANDLE, "live");
    FAILS(kernlet_tensor_read(x, bytes, 16), KERNLET_BAD_HANDLE, "tensor");
}

int main(int count, char **words) {
    kernlet_handle device;
    char name[5];
    CHECK(count == 2 && chdir(words[1]) == 0);
    OK(kernlet_device_open(&(kernlet_options){.pool = 1 << 20}, &device));
    OK(kernlet_device_name(device, name, sizeof name));
    CHECK(strlen(name) == 4);
    kernels_and_bundles(device);
    imported_memory(device);
    programs(device);
    packages(device);
    mistakes(device);
    OK(kernlet_device_submit(device, true));
    OK(kernlet_free(device));
    return 0;
}

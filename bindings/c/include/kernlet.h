/* Kernlet runs WGSL kernels and models on Vulkan, on GLES or in software. cbindgen makes this file from `src`.
 *
 * Every call gives a status. After one that is not KERNLET_OK, `kernlet_last_error` has the cause, and no result has been
 * written. Any thread may make any call.
 *
 * Objects are handles, which are never 0 and never used twice. A null, stale or wrong handle is an error, as is a null
 * pointer. Any other pointer must be valid for the call. Objects may be freed in any order: each keeps alive what it needs.
 *
 * Work is queued in order, and a read waits for the work before it. Writing, running and reading allocate nothing. */

#ifndef KERNLET_H
#define KERNLET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// How a call ended. Later releases may add failures.
typedef enum {
  // It worked.
  KERNLET_OK = 0,
  // A handle is null, has been freed, is of another kind, or belongs to another device.
  KERNLET_BAD_HANDLE = 1,
  // Another argument is wrong, or the call comes at the wrong time.
  KERNLET_BAD_ARGUMENT = 2,
  // A kernel, a model or a file cannot be used.
  KERNLET_BAD_SOURCE = 3,
  // The pool or one of the device's tables is full.
  KERNLET_OUT_OF_MEMORY = 4,
  // There is no such device, or it lacks a feature.
  KERNLET_UNAVAILABLE = 5,
  // Queued work failed, or took too long.
  KERNLET_WORK_FAILED = 6,
  // The device is lost. Free all that belongs to it, and open it again.
  KERNLET_DEVICE_LOST = 7,
  // Kernlet has a bug.
  KERNLET_PANIC = 8,
} kernlet_status;

// The type of a tensor's elements.
typedef enum {
  KERNLET_F32 = 0,
  KERNLET_F16 = 1,
  KERNLET_F64 = 2,
  KERNLET_I8 = 3,
  KERNLET_I16 = 4,
  KERNLET_I32 = 5,
  KERNLET_I64 = 6,
  KERNLET_U8 = 7,
  KERNLET_U16 = 8,
  KERNLET_U32 = 9,
  KERNLET_U64 = 10,
} kernlet_element;

// A device, a tensor, a kernel, a bundle or a program.
typedef uint64_t kernlet_handle;

// What one of a kernel's bindings is given: a tensor, or else the bytes of a uniform or immediate block.
typedef struct {
  // The tensor, or 0.
  kernlet_handle tensor;
  // The block, laid out as WGSL has it. It is copied during the call.
  const void *params;
  // The block's size.
  size_t size;
} kernlet_argument;

// A piece of work.
typedef struct {
  // A kernel, a program or a bundle. Only a kernel uses the other fields.
  kernlet_handle what;
  // One for each binding that the kernel uses, in the order of their numbers, with an immediate block last.
  const kernlet_argument *arguments;
  // How many there are.
  size_t argument_count;
  // The invocations to cover along each axis. A 0 along the second or third counts as 1.
  size_t grid[3];
  // If set, `grid` counts workgroups.
  bool in_workgroups;
} kernlet_command;

// How to open a device. A field that is zero has its default.
typedef struct {
  // "vulkan", "gles", "soft" or "fixed". By default, what `KERNLET_BACKEND` names, or else the best there is.
  const char *backend;
  // Part of a GPU's name.
  const char *adapter;
  // A board whose limits are enforced, such as "raspberry-pi-5".
  const char *board;
  // A folder that keeps a GPU's compiled kernels.
  const char *cache;
  // The bytes that hold every tensor: 256 MiB by default.
  size_t pool;
  // The software backend's threads: one for each processor by default.
  size_t threads;
} kernlet_options;

// One of a program's inputs or outputs.
typedef struct {
  // A new handle to its tensor, which you free. An output lasts until the next run.
  kernlet_handle tensor;
  // A quantised element stands for `scale * (element - zero_point)`.
  float scale;
  // The element that stands for 0.
  int32_t zero_point;
  // Its name, cut to fit.
  char name[128];
} kernlet_port_info;

// What a tensor holds.
typedef struct {
  // The type of its elements.
  kernlet_element element;
  // Its axes.
  size_t rank;
  // The extent of each.
  size_t shape[8];
  // Its size.
  size_t bytes;
} kernlet_tensor_info;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Compiles WGSL for a device. `entry` names the entry point, and may be null if there is only one.
kernlet_status kernlet_kernel_compile(kernlet_handle device,
                                      const char *wgsl,
                                      const char *entry,
                                      kernlet_handle *kernel);

// Loads a package that `kernlet compile` made. It reaches a GPU's driver, so it must be one that you trust.
kernlet_status kernlet_kernel_load(kernlet_handle device,
                                   const void *package,
                                   size_t size,
                                   kernlet_handle *kernel);

// Queues a command on the device that it belongs to.
kernlet_status kernlet_run(const kernlet_command *command);

// Records kernels and programs as a bundle, which costs less to run than they do. It runs none of them.
kernlet_status kernlet_bundle_record(kernlet_handle device,
                                     const kernlet_command *commands,
                                     size_t count,
                                     kernlet_handle *bundle);

// Opens a device. `options` may be null.
kernlet_status kernlet_device_open(const kernlet_options *options, kernlet_handle *device);

// Writes a device's name, cut to fit `size` bytes with its final zero.
kernlet_status kernlet_device_name(kernlet_handle device, char *name, size_t size);

// Starts the queued work. If `wait` is set, it returns when that has finished.
kernlet_status kernlet_device_submit(kernlet_handle device, bool wait);

// Frees an object of any kind. Work that is queued, and other objects that use it, are not disturbed.
kernlet_status kernlet_free(kernlet_handle object);

// Loads a `.tflite` or `.onnx` model, or a program that `kernlet compile` stored and that you trust.
//
// If a model leaves a shape open, fix that with `kernlet compile`.
kernlet_status kernlet_program_open(kernlet_handle device, const char *path, kernlet_handle *program);

// The same from the bytes of a `.tflite` model or a stored program, which are copied.
kernlet_status kernlet_program_load(kernlet_handle device,
                                    const void *data,
                                    size_t size,
                                    kernlet_handle *program);

// Counts a program's inputs and outputs.
kernlet_status kernlet_program_ports(kernlet_handle program, size_t *inputs, size_t *outputs);

// Gives one of a program's inputs, to write before a run.
kernlet_status kernlet_program_input(kernlet_handle program, size_t index, kernlet_port_info *port);

// Gives one of a program's outputs, to read after a run.
kernlet_status kernlet_program_output(kernlet_handle program, size_t index, kernlet_port_info *port);

// Has later runs read a bound input in place from `tensor`, such as a camera's buffer.
//
// A bundle keeps the tensor that it was recorded with, so record one for each buffer.
kernlet_status kernlet_program_bind(kernlet_handle program, size_t index, kernlet_handle tensor);

// Zeroes a program's inputs, and gives its state its first values.
kernlet_status kernlet_program_reset(kernlet_handle program);

// The message of this thread's last call that failed, or "". It lasts until another of its calls fails.
const char *kernlet_last_error(void);

// Makes a tensor of zeros in a device's pool. `element` is a `kernlet_element`.
kernlet_status kernlet_tensor_create(kernlet_handle device,
                                     int element,
                                     const size_t *shape,
                                     size_t rank,
                                     kernlet_handle *tensor);

// Makes a view of `count` steps along a tensor's first axis, from `first` on.
kernlet_status kernlet_tensor_rows(kernlet_handle tensor, size_t first, size_t count, kernlet_handle *view);

// Describes a tensor.
kernlet_status kernlet_tensor_describe(kernlet_handle tensor, kernlet_tensor_info *info);

// Queues a write of the whole tensor, which has `size` bytes. They are copied before it returns.
kernlet_status kernlet_tensor_write(kernlet_handle tensor, const void *data, size_t size);

// Waits for the queued work, and reads the whole tensor, which has `size` bytes.
kernlet_status kernlet_tensor_read(kernlet_handle tensor, void *data, size_t size);

// Imports the first `size` bytes of a dma-buf, a memfd or a file, as a tensor of bytes that kernels read. It needs Linux.
//
// You may close the descriptor afterwards. Nothing may shorten the file, or write it while the tensor is acquired.
kernlet_status kernlet_import_file(kernlet_handle device,
                                   int descriptor,
                                   size_t size,
                                   kernlet_handle *tensor);

// The same for memory of yours, whose address and size are multiples of 4.
//
// It must last until the tensor, and each bundle and program that uses it, have been freed.
kernlet_status kernlet_import_memory(kernlet_handle device, void *data, size_t size, kernlet_handle *tensor);

// Says that imported memory has been filled, and will be left alone. Work may read it from now on.
kernlet_status kernlet_import_acquire(kernlet_handle tensor);

// Waits for the work that reads imported memory, after which it may be filled again.
kernlet_status kernlet_import_release(kernlet_handle tensor);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* KERNLET_H */

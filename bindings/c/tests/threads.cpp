// Threads of C++ share a device, and each has its own last error.
#include "check.h"
#include <array>
#include <string>
#include <thread>
#include <vector>

static void work(kernlet_handle device, kernlet_handle kernel, uint32_t factor) {
    CHECK(std::string(kernlet_last_error()).empty());
    for (int round = 0; round < 50; round++) {
        std::array<uint32_t, 4> words{1, 2, 3, 4};
        const size_t size = words.size();
        kernlet_handle x, y;
        OK(kernlet_tensor_create(device, KERNLET_U32, &size, 1, &x));
        OK(kernlet_tensor_create(device, KERNLET_U32, &size, 1, &y));
        OK(kernlet_tensor_write(x, words.data(), sizeof words));
        const kernlet_argument arguments[] = {{x, nullptr, 0}, {y, nullptr, 0}, {0, &factor, sizeof factor}};
        const kernlet_command command{kernel, arguments, 3, {size}, false};
        OK(kernlet_run(&command));
        OK(kernlet_free(x));
        OK(kernlet_tensor_read(y, words.data(), sizeof words));
        CHECK(words[3] == 4 * factor);
        OK(kernlet_free(y));
        FAILS(kernlet_free(y), KERNLET_BAD_HANDLE, ("handle " + std::to_string(y) + " ").c_str());
    }
}

int main() {
    kernlet_handle device, kernel;
    OK(kernlet_device_open(nullptr, &device));
    OK(kernlet_kernel_compile(device, SCALE, nullptr, &kernel));
    std::vector<std::thread> threads;
    for (uint32_t factor = 1; factor <= 4; factor++) {
        threads.emplace_back(work, device, kernel, factor);
    }
    for (auto &thread : threads) {
        thread.join();
    }
    OK(kernlet_free(device));
    OK(kernlet_free(kernel));
}

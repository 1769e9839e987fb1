/* Runs a model and a kernel, each from its own library. */
#include "board.h"
#include "gain.h"
#include "model.h"

#define CHECK(condition) ((condition) ? (void)0 : (print("failed: " #condition "\n"), stop(1)))

static model_arena model;
static gain_arena gain;

static void write_input(uint32_t run) {
    uint8_t *input = model_input(&model, 0);
    CHECK(input);
    for (uint32_t n = 0; n < MODEL_INPUT0_BYTES; n++) {
        input[n] = (uint8_t)(n * n / 64 + 37 * run);
    }
}

static void print_output(void) {
    const uint8_t *output = model_output(&model, 0);
    CHECK(output);
    for (uint32_t n = 0; n < MODEL_OUTPUT0_BYTES; n++) {
        print_number(output[n], 16, 2);
    }
    print("\n");
}

static void run_model(void) {
    uint32_t most = 0;
    CHECK(model_run(&model) == MODEL_BAD_ARENA && model_init(NULL) == MODEL_BAD_ARENA);
    CHECK(model_init(&model) == MODEL_DONE);
    for (uint32_t run = 0; run < 7; run++) {
        write_input(run);
        start_counting();
        int status = model_run(&model);
        uint32_t count = instructions();
        CHECK(status == MODEL_DONE);
        most = count > most ? count : most;
        print_output();
    }
    CHECK(model_run(&model) == MODEL_BAD_INPUT);

    /* The last run is in slices, between which other work could go on. */
    int status;
    write_input(7);
    while ((status = model_step(&model, 1000)) == MODEL_AGAIN) {
        CHECK(!model_input(&model, 0) && !model_output(&model, 0));
    }
    CHECK(status == MODEL_DONE && !model_output(&model, MODEL_OUTPUTS));
    print_output();
    print("instructions ");
    print_number(most, 10, 1);
    print("\n");
}

static void run_kernel(void) {
    float signal[8] = {1, 2, 3, 4, 5, 6, 7, 8}, factor = 0.5f;
    gain_buffer buffers[GAIN_BUFFERS] = {{signal, sizeof signal}, {&factor, 0}};
    CHECK(gain_init(&gain, buffers, 2, 1, 1) == GAIN_BAD_INPUT && gain_run(&gain) == GAIN_BAD_ARENA);
    buffers[1].bytes = sizeof factor;
    CHECK(gain_init(&gain, buffers, 2, 1, 1) == GAIN_DONE);
    CHECK(gain_step(&gain, 1) == GAIN_AGAIN && signal[0] == 2 && signal[4] == 5);
    CHECK(gain_step(&gain, 1) == GAIN_DONE && signal[4] == 4);
    factor = 4;
    CHECK(gain_run(&gain) == GAIN_DONE && signal[0] == 2 && signal[7] == 16);
}

int main(void) {
    run_model();
    run_kernel();
    return 0;
}

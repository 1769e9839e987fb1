/* What the example needs of its board. */
#include <stdint.h>

void print(const char *text);
void print_number(uint32_t number, uint32_t base, int least_digits);
_Noreturn void stop(int status);

/* QEMU takes a fixed time for each instruction, so a timer counts them. */
void start_counting(void);
uint32_t instructions(void);

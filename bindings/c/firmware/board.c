/* Start-up, a console and a count of instructions, on QEMU's MPS2 AN386. */
#include "board.h"

int main(void);
extern char bss_start[], bss_end[];

void reset(void) {
    for (volatile char *byte = bss_start; byte != bss_end; byte++) {
        *byte = 0;
    }
    stop(main());
}

static void fault(void) { stop(2); }

__attribute__((used, section(".vectors"))) static void (*const vectors[])(void) = {reset, fault, fault};

static void semihosting(uint32_t operation, const void *argument) {
    register uint32_t r0 __asm__("r0") = operation;
    register const void *r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

void print(const char *text) { semihosting(0x04, text); }

void print_number(uint32_t number, uint32_t base, int least_digits) {
    if (number >= base || least_digits > 1) {
        print_number(number / base, base, least_digits - 1);
    }
    print((char[]){"0123456789abcdef"[number % base], 0});
}

void stop(int status) {
    for (;;) {
        semihosting(0x20, (uint32_t[]){0x20026, (uint32_t)status});
    }
}

/* Its control, reload and current registers. */
static volatile uint32_t *const systick = (volatile uint32_t *)0xe000e010;

void start_counting(void) {
    systick[1] = 0xffffff;
    systick[2] = 0;
    systick[0] = 5;
}

uint32_t instructions(void) { return (-systick[2] & 0xffffff) * 40; }

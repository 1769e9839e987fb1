/* The MPS2 AN386. */
MEMORY {
  FLASH : ORIGIN = 0x00000000, LENGTH = 3M
  RAM   : ORIGIN = 0x20000000, LENGTH = 4M
}
SECTIONS {
  .text : { LONG(ORIGIN(RAM) + LENGTH(RAM)) KEEP(*(.vectors)) *(.text*) *(.rodata*) } > FLASH
  .ARM.exidx : { *(.ARM.exidx*) } > FLASH
  .data : { *(.data*) } > RAM AT > FLASH
  .bss : { bss_start = .; *(.bss*) bss_end = .; } > RAM
}
ASSERT(SIZEOF(.data) == 0, "this start-up code does not copy initialised variables")
ENTRY(reset)

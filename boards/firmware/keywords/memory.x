/* A small chip's share of the MPS2 AN386. */
MEMORY {
  FLASH : ORIGIN = 0x00000000, LENGTH = 128K
  RAM   : ORIGIN = 0x20000000, LENGTH = 32K
}

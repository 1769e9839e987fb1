/* The last of the 4 MiB of code memory is left for updates: see src/update.rs. */
MEMORY {
  FLASH : ORIGIN = 0x00000000, LENGTH = 3M
  RAM   : ORIGIN = 0x20000000, LENGTH = 4M
}

# Firmware for QEMU's Cortex-M4 that links two of Kernlet's libraries. `check` builds and runs it.
cmake_minimum_required(VERSION 3.21)
set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_C_COMPILER arm-none-eabi-gcc)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
project(firmware LANGUAGES C)

find_program(KERNLET kernlet REQUIRED)
set(MODEL "" CACHE FILEPATH "A .tflite or .onnx model")

# Makes NAME.h and libNAME.a of a model or a kernel, and links them into a program. Further arguments are flags.
function(kernlet_library program name file)
  add_custom_command(OUTPUT ${name}.h lib${name}.a DEPENDS ${file} ${KERNLET}
    COMMAND ${KERNLET} library ${file} --name ${name} --target thumbv7em-none-eabi ${ARGN} VERBATIM)
  target_sources(${program} PRIVATE ${name}.h)
  target_include_directories(${program} PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(${program} ${CMAKE_CURRENT_BINARY_DIR}/lib${name}.a)
endfunction()

add_executable(firmware main.c board.c)
kernlet_library(firmware model ${MODEL} --reuse-input)
kernlet_library(firmware gain ${PROJECT_SOURCE_DIR}/gain.wgsl --fraction-bits 16)

set(processor -mcpu=cortex-m4 -mthumb -mfloat-abi=soft)
target_compile_options(firmware PRIVATE ${processor} -Os -Wall -Wextra -Wpedantic -Werror)
target_link_options(firmware PRIVATE ${processor} -nostartfiles -T${PROJECT_SOURCE_DIR}/board.ld -Wl,--gc-sections
  -Wl,-z,noexecstack)

# Builds the C library with Cargo, and installs it with its header and its CMake and pkg-config files.
cmake_minimum_required(VERSION 3.21)
project(kernlet VERSION 0.1.0 LANGUAGES C)
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(KERNLET_RUST_TARGET "" CACHE STRING "The Rust target, when cross-compiling")
set(KERNLET_BUILT "" CACHE PATH "A folder in which Cargo has built the libraries already")

if(MSVC)
  set(static kernlet_c.lib)
  set(shared kernlet_c.dll)
  set(import kernlet_c.dll.lib)
elseif(WIN32)
  set(static libkernlet_c.a)
  set(shared kernlet_c.dll)
  set(import libkernlet_c.dll.a)
else()
  set(static libkernlet_c.a)
  set(shared libkernlet_c${CMAKE_SHARED_LIBRARY_SUFFIX})
endif()
# What Rust's standard library needs.
if(WIN32)
  set(system ntdll userenv ws2_32 dbghelp)
else()
  set(system pthread dl m)
endif()
list(TRANSFORM system PREPEND -l OUTPUT_VARIABLE flags)
list(JOIN flags " " flags)

set(built "${KERNLET_BUILT}")
if(NOT built)
  set(built "${PROJECT_BINARY_DIR}/cargo/${KERNLET_RUST_TARGET}/release")
  add_custom_target(kernlet_cargo ALL
    cargo build --locked --release --package kernlet-c --target-dir "${PROJECT_BINARY_DIR}/cargo"
      $<$<BOOL:${KERNLET_RUST_TARGET}>:--target=${KERNLET_RUST_TARGET}>
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" USES_TERMINAL COMMAND_EXPAND_LISTS VERBATIM)
endif()

configure_package_config_file(cmake/kernletConfig.cmake.in kernletConfig.cmake
  INSTALL_DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/kernlet PATH_VARS CMAKE_INSTALL_INCLUDEDIR CMAKE_INSTALL_LIBDIR)
write_basic_package_version_file(kernletConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
# The pkg-config file finds the others from its own place, so the prefix can move.
file(RELATIVE_PATH headers "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(cmake/kernlet.pc.in kernlet.pc @ONLY)

install(FILES include/kernlet.h TYPE INCLUDE)
foreach(library ${static} ${shared} ${import})
  install(FILES "${built}/${library}" TYPE LIB)
endforeach()
install(FILES "${PROJECT_BINARY_DIR}/kernletConfig.cmake" "${PROJECT_BINARY_DIR}/kernletConfigVersion.cmake"
  DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/kernlet)
install(FILES "${PROJECT_BINARY_DIR}/kernlet.pc" DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

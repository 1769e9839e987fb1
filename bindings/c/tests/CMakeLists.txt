# Builds the tests against an installed library, as a user would, with the sanitizers on.
cmake_minimum_required(VERSION 3.21)
project(kernlet_tests LANGUAGES C CXX)
find_package(kernlet 0.1 REQUIRED)

add_compile_options(-Wall -Wextra -Wpedantic -Werror -fsanitize=address,undefined -fno-sanitize-recover=all)
add_link_options(-fsanitize=address,undefined)

add_executable(calls calls.c)
target_link_libraries(calls kernlet::static)
add_executable(threads threads.cpp)
target_link_libraries(threads kernlet::shared pthread)

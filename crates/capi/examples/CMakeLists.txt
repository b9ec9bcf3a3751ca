cmake_minimum_required(VERSION 3.13)
project(poisson C)
find_package(sumfact 0.1 REQUIRED)

add_executable(poisson poisson.c)
target_link_libraries(poisson sumfact::sumfact)

add_executable(poisson_static poisson.c)
target_link_libraries(poisson_static sumfact::static)

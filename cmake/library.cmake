# The static and the shared library, made from one set of objects.
file(GLOB_RECURSE common_sources CONFIGURE_DEPENDS src/*.c)
list(FILTER common_sources EXCLUDE REGEX "/src/kernels/simd/[^/]*$")
file(GLOB simd_sources CONFIGURE_DEPENDS src/kernels/simd/*.c)

# These undo a parent project's -ffast-math or -Ofast, of which gcc's first option leaves two parts.
set(ieee_options -fno-fast-math)
if(CMAKE_C_COMPILER_ID STREQUAL "GNU" AND NOT PROJECT_IS_TOP_LEVEL)
  list(APPEND ieee_options -fno-cx-limited-range -fno-allow-store-data-races)
endif()

function(ag_objects name)
  add_library(${name} OBJECT ${ARGN})
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
  target_include_directories(${name} PRIVATE include src)
  target_compile_definitions(${name} PRIVATE AG_LOCAL_JETS)
  # Without contraction, a result does not depend on which ops were inlined together.
  target_compile_options(${name} PRIVATE -ffp-contract=off ${ieee_options} -fno-math-errno
                                         -fno-semantic-interposition ${${name}_options})
  target_link_libraries(${name} PRIVATE ag_dependencies)
  set(objects ${objects} $<TARGET_OBJECTS:${name}> PARENT_SCOPE)
endfunction()

macro(ag_instruction_set isa)
  ag_objects(ag_${isa} ${simd_sources})
  target_compile_definitions(ag_${isa} PRIVATE AG_ISA=${isa})
  target_compile_options(ag_${isa} PRIVATE ${ARGN})
endmacro()

include(${CMAKE_CURRENT_LIST_DIR}/embed.cmake)
foreach(source special/incomplete_orders.inc linalg/elimination.inc)
  ag_embed(${PROJECT_SOURCE_DIR}/src/kernels/${source} ${PROJECT_BINARY_DIR}/embedded)
endforeach()
set_property(SOURCE src/ops/in_c/incomplete.c src/ops/in_c/factorisations.c
             PROPERTY INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR}/embedded)
set_property(SOURCE src/export/interface.c PROPERTY COMPILE_DEFINITIONS
             AG_VERSION="${PROJECT_VERSION}")
ag_objects(ag_common ${common_sources})
ag_instruction_set(portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  ag_instruction_set(avx2 -mavx2 -mfma)
  ag_instruction_set(avx512 -mavx512f -mavx512dq -mavx512bw -mavx512vl -mfma)
endif()

add_library(ambigrad SHARED ${objects})
# Linked with fast math, it would flush subnormal numbers to zero in every process that loads it.
target_link_options(ambigrad PRIVATE -fno-fast-math -fno-unsafe-math-optimizations -O3)
add_library(ambigrad_static STATIC ${objects})
foreach(library ambigrad ambigrad_static)
  add_library(ambigrad::${library} ALIAS ${library})
  set_target_properties(${library} PROPERTIES OUTPUT_NAME ambigrad VERSION ${PROJECT_VERSION}
                        SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                               $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_libraries(${library} PRIVATE ${ag_link_files} PUBLIC m)
endforeach()

# The run path finds the dependencies beside the library, or else where the build found them, and so
# keeps that BLAS whichever one the system prefers. It is the same before and after installing.
# Otherwise CMake would pad it with empty entries, which stand for the current folder.
set(run_path $<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>)
foreach(file ${ag_link_files})
  get_filename_component(folder ${file} DIRECTORY)
  if(IS_ABSOLUTE "${folder}" AND NOT folder IN_LIST CMAKE_C_IMPLICIT_LINK_DIRECTORIES)
    list(APPEND run_path ${folder})
  endif()
endforeach()
set_target_properties(ambigrad PROPERTIES INSTALL_RPATH "${run_path}" BUILD_WITH_INSTALL_RPATH ON)

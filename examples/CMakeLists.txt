# Each examples/NAME.c, or folder of C files, is the program build/examples/NAME.
ag_programs(example ambigrad m)

# An example checks its own answer, so it is a test too, unless it takes arguments.
foreach(name ${programs})
  get_target_property(sources example_${name} SOURCES)
  set(takes_arguments FALSE)
  foreach(source ${sources})
    file(STRINGS ${source} main REGEX "^int main\\(int ")
    if(main)
      set(takes_arguments TRUE)
    endif()
  endforeach()
  if(name MATCHES "^mpi_")
    ag_test_on_ranks(example-${name} example_${name})
  elseif(NOT takes_arguments)
    add_test(NAME example-${name} COMMAND example_${name})
  endif()
endforeach()
